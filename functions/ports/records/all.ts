/**
 * The types of the stored documents. Each file of this folder declares the collections of one subject, such as hosts,
 * jobs or schedules, and `Records` here joins them. Start with `hosts.ts` and `jobs.ts`. A field that a query filters
 * or sorts by must also be listed in `ports/indexes.ts`.
 */

import type { DeploymentCollections } from "./deployment.ts";
import type { HealthCollections } from "./health.ts";
import type { HostCollections } from "./hosts.ts";
import type { JobCollections } from "./jobs.ts";
import type { OrchestrationCollections } from "./orchestrations.ts";
import type { ProjectCollections } from "./project.ts";
import type { ProvisioningCollections } from "./provisioning.ts";
import type { ScheduleCollections } from "./schedules.ts";

/**
 * What the store holds. These fields are public (docs/firestore.md): add to them, never rename or reuse one. Users'
 * data (grains, arguments, returns) is always a JSON string, because its shapes break Firestore's rules for field names
 * and nested arrays. A field named `sealed...` is encrypted with the pillar key.
 */
export type Records = HealthCollections &
  HostCollections &
  JobCollections &
  OrchestrationCollections &
  ScheduleCollections &
  ProvisioningCollections &
  ProjectCollections &
  DeploymentCollections;
