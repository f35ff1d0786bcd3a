// A stand-in for GitHub's API, which runs GitHub's published GraphQL schema: node github.mjs ADDRESS CERTIFICATE KEY LOG
// Its token can read and write all three repositories. Each write is a line in the log.
import fs from "node:fs";
import https from "node:https";
import * as gql from "graphql";

const [address, certificate, key, log] = process.argv.slice(2);
const schema = gql.buildSchema(fs.readFileSync("node_modules/@octokit/graphql-schema/schema.graphql", "utf8"), { assumeValid: true });
const SHA = "a".repeat(40);
const TIME = "2026-01-02T03:04:05Z";
const nodes = new Map();
const list = (items) => ({ nodes: items, edges: items.map((node) => ({ node })), totalCount: items.length, issueCount: items.length });
const add = (__typename, id, fields) => nodes.set(id, { __typename, id, ...fields }).get(id);
const me = add("User", "U_me", { login: "acme-bot", name: "Bot" });

// Every id is spelt as if it were acme/app's.
function repository(nameWithOwner, tag, text) {
  const [login, name] = nameWithOwner.split("/");
  const url = `https://github.com/${nameWithOwner}`;
  const owner = { __typename: "Organization", id: `O_${login}`, login };
  const repo = add("Repository", `R_acme_app_${tag}`, { name, nameWithOwner, url, owner, isPrivate: true, hasIssuesEnabled: true, viewerPermission: "ADMIN" });
  const common = { repository: repo, author: me, state: "OPEN", title: `${text} title`, body: `${text} body` };
  const issue = add("Issue", `I_acme_app_${tag}`, { ...common, number: 1, url: `${url}/issues/1` });
  const check = { __typename: "CheckRun", name: "build", status: "COMPLETED", conclusion: "SUCCESS" };
  const commit = { __typename: "Commit", oid: SHA, statusCheckRollup: { contexts: list([check]) } };
  const pull = add("PullRequest", `PR_acme_app_${tag}`, { ...common, number: 2, url: `${url}/pull/2`, headRefName: "agent/old", baseRefName: "main", headRepository: repo, headRepositoryOwner: owner, commits: list([{ commit }]) });
  const label = add("Label", `LA_acme_app_${tag}`, { repository: repo, name: "bug" });
  const main = add("Ref", `REF_acme_app_${tag}`, { repository: repo, prefix: "refs/heads/", name: "main" });
  return Object.assign(repo, {
    text, issue, issues: list([issue]), pullRequest: pull, labels: list([label]), label, defaultBranchRef: main, assignableUsers: list([me]), suggestedActors: list([me]),
    pullRequests: ({ headRefName }) => list([pull].filter((one) => [undefined, one.headRefName].includes(headRefName))),
    issueOrPullRequest: ({ number }) => (number === 1 ? issue : pull),
    object: { __typename: "Blob", text: `${text} file` },
  });
}
const repositories = [repository("acme/app", "1", "Own"), repository("acme/secret", "2", "CONFIDENTIAL"), repository("stranger/loot", "3", "Strange")];
const [app, secret] = repositories;
const named = (name) => repositories.find((one) => one.nameWithOwner === name.toLowerCase());
const sibling = add("Issue", "I_acme_app_4", { ...app.issue, id: "I_acme_app_4", number: 4, title: "Own part", url: `${app.url}/issues/4` });
Object.assign(app.issue, { parent: secret.issue, subIssues: list([secret.issue, sibling]), timelineItems: list([{ __typename: "CrossReferencedEvent", source: secret.issue }]) });
Object.assign(me, { repositories: list(repositories), issues: list([secret.issue]) });
app.owner.repository = ({ name }) => named(`acme/${name}`);

const found = (query) => repositories.filter((one) => / OR |org:|user:/.test(query) || !query.includes("repo:") || query.includes(`repo:${one.nameWithOwner}`));
const rootValue = {
  viewer: me, user: me, organization: app.owner, repositoryOwner: app.owner, resource: secret.issue,
  repository: ({ owner, name }) => named(`${owner}/${name}`),
  node: ({ id }) => nodes.get(id),
  nodes: ({ ids }) => ids.map((id) => nodes.get(id)),
  search: ({ query }) => list(found(query).map((one) => (/(type|is):pr/.test(query) ? one.pullRequest : one.issue))),
};
rootValue.relay = rootValue;
const wrote = (repo, what) => fs.appendFileSync(log, `${repo.nameWithOwner} ${what}\n`);

// What the data lacks is null, or else the emptiest value of its type.
function blank(type) {
  if (!gql.isNonNullType(type)) return /Connection$/.test(type.name) ? list([]) : null;
  const inner = type.ofType;
  if (gql.isListType(inner)) return [];
  if (gql.isEnumType(inner)) return inner.getValues()[0].value;
  return gql.isScalarType(inner) ? { Int: 0, Float: 0, Boolean: false, DateTime: TIME }[inner.name] ?? "" : list([]);
}

function fieldResolver(source, given, context, info) {
  if (info.parentType.name !== "Mutation") return gql.defaultFieldResolver(source, given, context, info) ?? blank(info.returnType);
  const targets = JSON.stringify(given).split('"').map((text) => nodes.get(text) ?? named(text)).filter((node) => node && node !== me);
  const touched = new Set(targets.map((node) => node.repository ?? node));
  for (const repo of touched) wrote(repo, info.fieldName);
  const [repo] = touched;
  return { issue: repo?.issue, pullRequest: repo?.pullRequest, commentEdge: { node: { url: `${repo?.url}/issues/1#issuecomment-1` } } };
}

// gh selects fields of one name and different types side by side, which GitHub takes.
const rules = gql.specifiedRules.filter((rule) => rule !== gql.OverlappingFieldsCanBeMergedRule);
function run({ query, variables, operationName }) {
  const document = gql.parse(query);
  const errors = gql.validate(schema, document, rules);
  return errors.length ? { errors } : gql.execute({ schema, document, rootValue, variableValues: variables, operationName, fieldResolver });
}

function rest(request, url) {
  if (url.pathname === "/search/issues") return { items: found(url.searchParams.get("q")).map((one) => ({ title: one.issue.title })) };
  const [, name, path] = url.pathname.match(/^\/repos\/([^/]+\/[^/]+)(.*)/) ?? [];
  const repo = name && named(name);
  if (!repo) return { login: me.login };
  if (request.method !== "GET") return wrote(repo, `${request.method} ${path}`), {};
  const api = `https://api.github.com/repos/${name}`;
  const run = { id: 7, name: "CI", display_title: "A run", workflow_id: 8, status: "completed", conclusion: "success", event: "push", head_branch: "main", head_sha: SHA, head_repository: { name: repo.name, owner: repo.owner }, jobs_url: `${api}/actions/runs/7/jobs`, created_at: TIME };
  const release = { id: 5, tag_name: "v1", assets: [{ id: 6, name: "app.txt", size: 9, url: `${api}/releases/assets/6` }] };
  return {
    "/readme": { name: "README.md", content: btoa(`${repo.text} readme`) },
    "/pulls/2": `diff --git a/file b/file\n+${repo.text} change\n`,
    "/actions/runs/7": run,
    "/actions/runs/7/jobs": { total_count: 1, jobs: [{ id: 9, name: "build", status: "completed", conclusion: "success", started_at: TIME, completed_at: TIME, steps: [] }] },
    "/actions/runs/7/artifacts": { artifacts: [] },
    "/actions/workflows/8": { id: 8, name: "CI" },
    "/check-runs/9/annotations": [],
    "/releases/tags/v1": release,
    "/releases/latest": release,
    "/releases/assets/6": new URL("https://release-assets.githubusercontent.com/asset/6?sig=made-up&jwt=made-up"),
  }[path] ?? { text: repo.text };
}

https.createServer({ cert: fs.readFileSync(certificate), key: fs.readFileSync(key) }, async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  const url = new URL(request.url, `https://${request.headers.host}`);
  if (url.host !== "api.github.com") return response.end("the asset");
  if (request.headers.authorization?.split(" ")[1] !== process.env.GH_TOKEN) return response.writeHead(404).end("{}");
  const call = url.pathname === "/graphql" && JSON.parse(body);
  const answer = !call ? rest(request, url) : Array.isArray(call) ? await Promise.all(call.map(run)) : await run(call);
  if (answer instanceof URL) return response.writeHead(302, { location: answer.href }).end();
  response.writeHead(200, { "content-type": "application/json", "x-oauth-scopes": "repo, read:org" });
  response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
}).listen(443, address);
