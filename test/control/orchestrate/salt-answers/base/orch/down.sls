state:
  salt.state:
    - tgt: 'db1,down1'
    - sls: change
    - tgt_type: list
    - timeout: 3

allowed:
  salt.state:
    - tgt: 'db1,down1'
    - sls: change
    - tgt_type: list
    - allow_fail: 1
    - timeout: 3

not expected:
  salt.state:
    - tgt: 'db1,down1'
    - sls: change
    - tgt_type: list
    - expect_minions: False
    - timeout: 3
