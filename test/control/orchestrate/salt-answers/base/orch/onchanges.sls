changes:
  salt.state:
    - tgt: db1
    - sls: change

quiet:
  salt.state:
    - tgt: db1
    - sls: same

runs:
  salt.state:
    - tgt: web1
    - sls: same
    - onchanges: [{salt: changes}]

skipped:
  salt.state:
    - tgt: web1
    - sls: change
    - onchanges: [{salt: quiet}]

watches:
  salt.state:
    - tgt: web2
    - sls: same
    - watch: [{salt: changes}]
