first:
  salt.state:
    - tgt: db1
    - sls: same

second:
  salt.state:
    - tgt: db1
    - sls: broken
    - failhard: True

never:
  salt.state:
    - tgt: web1
    - sls: change
