good:
  salt.runner:
    - name: state.orchestrate
    - mods: orch.inner

bad:
  salt.runner:
    - name: state.orchestrate
    - mods: orch.inner-bad
