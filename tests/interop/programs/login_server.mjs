// A real OAuth server whose refresh tokens are good for one use: node login_server.mjs PORT CLIENT. If one is used
// twice, it revokes the whole login. A test gets a first one at /login, and ends an access token's life at /expire.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, clientId] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: clientId,
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["https://client.test/"],
    },
  ],
  scopes: ["openid", "offline_access", "user:inference", "user:profile"],
  rotateRefreshToken: true,
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
});

async function logIn() {
  const scope = "offline_access user:inference user:profile";
  const grant = new provider.Grant({ accountId: "tester", clientId });
  grant.addOIDCScope(scope);
  const client = await provider.Client.find(clientId);
  const grantId = await grant.save();
  return new provider.RefreshToken({ accountId: "tester", client, grantId, scope, gty: "authorization_code" }).save();
}

const own = {
  login: logIn,
  check: async (token) => ((await provider.AccessToken.find(token)) ? "valid" : "not"),
  expire: async (token) => (await (await provider.AccessToken.find(token)).destroy(), "done"),
};
const standard = provider.callback();
createServer(async (request, response) => {
  const [, name, token] = request.url.split("/");
  return own[name] ? response.end(await own[name](token)) : standard(request, response);
}).listen(port, "127.0.0.1");
