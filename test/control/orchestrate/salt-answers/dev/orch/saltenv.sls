inherits:
  salt.state:
    - tgt: db1
    - sls: change

named:
  salt.state:
    - tgt: db1
    - sls: change
    - saltenv: dev
