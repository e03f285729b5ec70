first:
  salt.state:
    - tgt: db1
    - sls: same

second:
  salt.state:
    - tgt: db1
    - sls: change
    - require: [{salt: nowhere}]
