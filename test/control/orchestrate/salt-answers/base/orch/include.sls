include:
  - orch.inner

outer:
  salt.state:
    - tgt: web1
    - sls: same
    - require: [{sls: orch.inner}]
