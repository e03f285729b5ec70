v{{ pillar.version }}:
  salt.state:
    - tgt: db1
    - sls: version
    - pillar: {version: '{{ pillar.version }}'}

not inherited:
  salt.state:
    - tgt: db1
    - sls: version
