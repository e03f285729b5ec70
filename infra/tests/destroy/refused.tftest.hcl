# A test ends with a destroy. .ci/terraform expects this one to fail, and to leave every kind of resource in place.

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

run "everything_is_made" {
  variables {
    operators              = ["group:ops@example.com"]
    paas                   = { shop = "serviceAccount:shop@acme-shop.iam.gserviceaccount.com" }
    alert_emails           = ["ops@example.com"]
    subnet_range           = "10.124.0.0/24"
    fixed_outbound_address = true
    vm_service_accounts    = ["web-server@acme-fleet.iam.gserviceaccount.com"]
  }
}
