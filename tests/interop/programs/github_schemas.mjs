// What GitHub's published schemas hold, as JSON: node github_schemas.mjs
import fs from "node:fs";
import * as gql from "graphql";

const read = (path) => fs.readFileSync(`node_modules/@octokit/${path}`, "utf8");
const schema = gql.buildSchema(read("graphql-schema/schema.graphql"), { assumeValid: true });
const named = (fields) => Object.fromEntries(fields.map((field) => [field.name, gql.getNamedType(field.type).name]));

const types = {};
for (const type of Object.values(schema.getTypeMap()).filter((one) => !gql.isLeafType(one))) {
  const members = gql.isAbstractType(type) ? schema.getPossibleTypes(type).map(String) : [];
  const fields = Object.values(type.getFields?.() ?? {});
  const takesId = fields.filter((field) => Object.values(named(field.args ?? [])).includes("ID"));
  types[type.name] = { members, fields: named(fields), takes_id: takesId.map((field) => field.name) };
}
const inputs = Object.values(schema.getMutationType().getFields()).map((field) => [field.name, named(field.args).input]);
const routes = ["api.github.com", "ghec"].flatMap((name) =>
  Object.entries(JSON.parse(read(`openapi/generated/${name}.json`)).paths).flatMap(([path, methods]) =>
    Object.keys(methods).filter((method) => /^(get|put|post|patch|delete)$/.test(method)).map((method) => `${method.toUpperCase()} ${path}`),
  ),
);
fs.writeFileSync("schemas.json", JSON.stringify({ types, inputs: Object.fromEntries(inputs), routes: [...new Set(routes)] }));
