# Run this with: seaspray run state.orchestrate orch.release

first host:
  salt.state:
    - tgt: web-1
    - sls: web

health check:
  salt.function:
    - name: test.ping
    - tgt: web-1
    - require:
      - salt: first host

other hosts:
  salt.state:
    - tgt: web-* and not web-1
    - tgt_type: compound
    - sls: web
    - batch: 1
    - require:
      - salt: health check
