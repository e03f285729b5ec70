plain:
  salt.state:
    - tgt: web*
    - sls: web1_fails

allowed:
  salt.state:
    - tgt: web*
    - sls: web1_fails
    - allow_fail: 1

too many:
  salt.state:
    - tgt: web*
    - sls: broken
    - allow_fail: 1

named:
  salt.state:
    - tgt: web*
    - sls: web1_fails
    - fail_minions: [web1]

other named:
  salt.state:
    - tgt: web*
    - sls: web1_fails
    - fail_minions: web2
