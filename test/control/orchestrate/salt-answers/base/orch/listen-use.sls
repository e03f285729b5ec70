changes:
  salt.state:
    - tgt: db1
    - sls: change

listens:
  salt.state:
    - tgt: web1
    - sls: same
    - listen: [{salt: changes}]

uses:
  salt.state:
    - sls: same
    - use: [{salt: changes}]
