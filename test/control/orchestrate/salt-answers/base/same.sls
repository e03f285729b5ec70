unchanged:
  test.succeed_without_changes
