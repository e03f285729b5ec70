first:
  salt.state:
    - tgt: db1
    - sls: broken

second:
  salt.state:
    - tgt: web1
    - sls: change
    - require: [{salt: first}]

third:
  salt.state:
    - tgt: web2
    - sls: change
    - require: [{salt: second}]

free:
  salt.state:
    - tgt: web2
    - sls: same
