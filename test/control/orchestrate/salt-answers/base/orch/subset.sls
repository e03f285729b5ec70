one of two:
  salt.state:
    - tgt: web*
    - sls: change
    - subset: 1

one answer:
  salt.function:
    - name: test.ping
    - tgt: web*
    - subset: 1
