inner bad:
  salt.state:
    - tgt: web1
    - sls: broken
