// Submits a Run through a client that is typed by the contract alone.
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

const [baseUrl, version] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${process.env.TRIALBOOK_TOKEN}` };
const api = createClient<paths>({ baseUrl, headers });
const newKey = () => ({ "Idempotency-Key": crypto.randomUUID() });

const manifest = await api.GET("/v1/benchmark-versions/{version}/manifest", {
  params: { path: { version } },
});
if (manifest.error) throw new Error(manifest.error.detail);

const results = manifest.data.items.map(({ case_id }, index): components["schemas"]["CaseResult"] =>
  index === 0 ? { case_id, failure: { message: "timed out" } } : { case_id, response: "yes" },
);
const created = await api.POST("/v1/benchmark-versions/{version}/runs", {
  params: { path: { version }, header: newKey() },
  body: { candidate: { name: "typescript" }, results, complete: true },
});
if (created.error) throw new Error(created.error.detail);

const trial = created.data.trial.id;
await api.GET("/v1/trials/{trial}", { params: { path: { trial }, query: { wait: 30 } } });
const run = await api.GET("/v1/runs/{run}", { params: { path: { run: created.data.run.id } } });
if (run.error) throw new Error(run.error.detail);

const late = await api.POST("/v1/trials/{trial}/results", {
  params: { path: { trial }, header: newKey() },
  body: { results },
});
const { score, counts } = run.data.summary;
const report = { score, scored: counts.scored, failed: counts.execution_failed };
console.log(JSON.stringify({ ...report, refused: late.error?.code }));
