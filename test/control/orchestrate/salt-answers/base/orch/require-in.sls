late:
  salt.state:
    - tgt: web1
    - sls: same

early:
  salt.state:
    - tgt: db1
    - sls: same
    - require_in: [{salt: late}]

any:
  salt.state:
    - tgt: web2
    - sls: same
    - require_any: [{salt: bad}, {salt: early}]

bad:
  salt.state:
    - tgt: db1
    - sls: broken

ordered:
  salt.state:
    - tgt: db1
    - sls: same
    - order: 1
