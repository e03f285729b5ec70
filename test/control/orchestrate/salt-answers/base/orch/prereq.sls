drain:
  salt.state:
    - tgt: web1
    - sls: change
    - prereq: [{salt: upgrade}]

upgrade:
  salt.state:
    - tgt: web2
    - sls: change

no drain:
  salt.state:
    - tgt: web1
    - sls: change
    - prereq: [{salt: no upgrade}]

no upgrade:
  salt.state:
    - tgt: web2
    - sls: same
