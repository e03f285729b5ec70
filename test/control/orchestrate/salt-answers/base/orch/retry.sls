keeps failing:
  salt.state:
    - tgt: db1
    - sls: broken
    - retry: {attempts: 2, interval: 1}

passes:
  salt.state:
    - tgt: db1
    - sls: same
    - retry: {attempts: 3, interval: 1}
