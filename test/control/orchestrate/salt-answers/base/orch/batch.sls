one at a time:
  salt.state:
    - tgt: web*
    - sls: change
    - batch: 1

half:
  salt.function:
    - name: test.echo
    - tgt: web*
    - arg: [hello]
    - batch: '50%'
