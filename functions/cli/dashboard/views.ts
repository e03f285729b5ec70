import { fleetView, hostView } from "./fleet-views.ts";
import { jobsView, jobView, runView } from "./job-views.ts";
import { provisioningView, revisionsView, schedulesView } from "./project-views.ts";

/** All that the page can ask for. Each view names the fields that it gives, and none gives a sealed return or call. */
export const VIEWS = {
  fleet: fleetView,
  host: hostView,
  jobs: jobsView,
  job: jobView,
  run: runView,
  schedules: schedulesView,
  revisions: revisionsView,
  provisioning: provisioningView,
};
