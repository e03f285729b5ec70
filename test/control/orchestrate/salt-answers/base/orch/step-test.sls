dry:
  salt.state:
    - tgt: db1
    - sls: change
    - test: True

wet:
  salt.state:
    - tgt: db1
    - sls: change
    - test: False
    - require: [{salt: dry}]
