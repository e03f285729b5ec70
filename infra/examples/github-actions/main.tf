# A deployment that one GitHub repository's main branch may push to, with no key. seaspray.yml is its workflow.

variable "project" {
  type = string
}

variable "repository_id" {
  description = "The repository's number, which unlike its name is never given to another: gh api repos/OWNER/NAME --jq .id"
  type        = string
}

module "seaspray" {
  source  = "../.."
  project = var.project
  # Spelt out, because an operator must be known when the plan is made.
  operators = ["serviceAccount:${google_service_account.github.account_id}@${var.project}.iam.gserviceaccount.com"]
}

resource "google_project_service" "login" {
  for_each = toset(["iam", "iamcredentials", "sts"])

  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

resource "google_service_account" "github" {
  project    = var.project
  account_id = "seaspray-github"

  depends_on = [google_project_service.login]
}

resource "google_iam_workload_identity_pool" "github" {
  project = var.project
  # A deleted pool keeps its ID for 30 days.
  workload_identity_pool_id = "seaspray-${substr(sha256(google_service_account.github.unique_id), 0, 8)}"
}

resource "google_iam_workload_identity_pool_provider" "github" {
  project                            = var.project
  workload_identity_pool_id          = google_iam_workload_identity_pool.github.workload_identity_pool_id
  workload_identity_pool_provider_id = "github"

  attribute_mapping = {
    "google.subject"          = "assertion.sub"
    "attribute.repository_id" = "assertion.repository_id"
  }

  # Whoever passes this is root on every host. Without the event, pull_request_target would pass too.
  attribute_condition = join(" && ", [
    "assertion.repository_id == '${var.repository_id}'",
    "assertion.ref == 'refs/heads/main'",
    "assertion.event_name in ['push', 'schedule']",
  ])

  oidc {
    issuer_uri = "https://token.actions.githubusercontent.com"
  }
}

resource "google_service_account_iam_member" "github" {
  service_account_id = google_service_account.github.name
  role               = "roles/iam.workloadIdentityUser"
  member             = "principalSet://iam.googleapis.com/${google_iam_workload_identity_pool.github.name}/attribute.repository_id/${var.repository_id}"
}

output "repository_variables" {
  description = "To set in the repository, under Settings, Secrets and variables, Actions."
  value = {
    SEASPRAY_PROJECT           = var.project
    SEASPRAY_SERVICE_ACCOUNT   = google_service_account.github.email
    SEASPRAY_IDENTITY_PROVIDER = google_iam_workload_identity_pool_provider.github.name
  }
}
