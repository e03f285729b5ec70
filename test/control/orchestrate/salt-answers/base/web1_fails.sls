picky:
  test.{{ 'fail_without_changes' if grains.id == 'web1' else 'succeed_with_changes' }}
