// A real OpenID provider: node oidc_server.mjs ADDRESS CERT KEY. Asked for the resource urn:jwt, it issues JWTs.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const [address, cert, key] = process.argv.slice(2);
const client = (name) => ({
  client_id: name,
  client_secret: `made-up-${name}`,
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
});
const provider = new Provider("https://login.test", {
  clients: ["build-bot", "stranger", "outgate"].map(client),
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope: "",
        audience: "reports",
        accessTokenFormat: resource === "urn:jwt" ? "jwt" : "opaque",
      }),
    },
  },
});
createServer({ cert: readFileSync(cert), key: readFileSync(key) }, provider.callback()).listen(443, address);
