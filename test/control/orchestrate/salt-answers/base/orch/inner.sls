inner:
  salt.state:
    - tgt: db1
    - sls: change
