first:
  salt.state:
    - tgt: db1
    - sls: change

{{ nothing.here }}
