app:
  port: {{ salt['pack.double'](40) }}
  ports: [80]
to_move: 1
