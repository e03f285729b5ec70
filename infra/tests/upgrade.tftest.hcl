# A mocked resource gets a random ID when it is made, so one that is made again has another.

mock_provider "google" {
  source = "./tests/mocks"
}

mock_provider "google" {
  alias = "with_quota_project"
}

mock_provider "time" {}

variables {
  project = "acme-fleet"
}

run "released" {
  state_key = "upgraded"

  module {
    source = "./tests/released"
  }
}

run "an_upgrade_makes_nothing_again" {
  state_key = "upgraded"

  variables {
    deletion_protection = false
  }

  assert {
    condition = run.released.ids == [
      google_firestore_database.this.id,
      google_secret_manager_secret.own["seaspray-pillar-key"].id,
      google_firestore_field.expiring["locks.expiresAt"].id,
      google_firestore_field.expiring["probes.expiresAt"].id,
      google_cloudfunctions2_function.this["jobs"].id,
      google_cloudfunctions2_function.tick.id,
      google_pubsub_subscription.dead_letters.id,
    ]
    error_message = "Each resource of the release is kept."
  }
}
