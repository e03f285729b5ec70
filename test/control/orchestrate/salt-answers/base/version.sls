version:
  test.succeed_with_changes:
    - name: v{{ pillar.get('version', 'none') }}
