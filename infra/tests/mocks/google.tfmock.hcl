mock_data "google_project" {
  defaults = { number = "123456789012" }
}

mock_data "google_compute_subnetwork" {
  defaults = { ip_cidr_range = "10.128.0.0/20" }
}

mock_resource "google_service_account" {
  defaults = {
    name   = "projects/acme-fleet/serviceAccounts/mocked@acme-fleet.iam.gserviceaccount.com"
    member = "serviceAccount:mocked@acme-fleet.iam.gserviceaccount.com"
  }
}

mock_resource "google_compute_address" {
  defaults = { address = "203.0.113.7" }
}

mock_resource "google_pubsub_topic" {
  defaults = { id = "projects/acme-fleet/topics/mocked" }
}
