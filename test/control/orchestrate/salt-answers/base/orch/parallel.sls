left:
  salt.state:
    - tgt: web1
    - sls: change
    - parallel: True

right:
  salt.state:
    - tgt: web2
    - sls: broken
    - parallel: True

after left:
  salt.state:
    - tgt: db1
    - sls: same
    - require: [{salt: left}]

after right:
  salt.state:
    - tgt: db1
    - sls: same
    - require: [{salt: right}]
