bad:
  salt.state:
    - tgt: db1
    - sls: broken

good:
  salt.state:
    - tgt: db1
    - sls: same

rescue:
  salt.state:
    - tgt: web1
    - sls: change
    - onfail: [{salt: bad}]

unneeded:
  salt.state:
    - tgt: web1
    - sls: change
    - onfail: [{salt: good}]

all:
  salt.state:
    - tgt: web1
    - sls: change
    - onfail_all: [{salt: bad}, {salt: good}]
