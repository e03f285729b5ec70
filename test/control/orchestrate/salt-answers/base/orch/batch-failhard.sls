stops:
  salt.state:
    - tgt: 'web1,web2'
    - sls: broken
    - tgt_type: list
    - batch: 1
    - failhard: True

after:
  salt.state:
    - tgt: db1
    - sls: same
