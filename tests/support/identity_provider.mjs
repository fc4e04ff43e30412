// A real OpenID provider on loopback. A test posts to /next who is to sign in, and what to spoil.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const [key, server] = [newKey(), createServer().listen(0, "127.0.0.1")];
await once(server, "listening");
let next = {};

// Under this name it is another site than the console, as a company's provider would be.
const provider = new Provider(`http://localhost:${server.address().port}`, {
  clients: [JSON.parse(process.argv[2])],
  jwks: { keys: [{ ...key.export({ format: "jwk" }), kid: "only" }] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name", "groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => next.claims }),
});

function spoiled(token, { claims, signature }) {
  const body = { ...JSON.parse(Buffer.from(token.split(".")[1], "base64url")), ...claims };
  const text = `${encode({ alg: signature === "none" ? "none" : "RS256", kid: "only" })}.${encode(body)}`;
  if (signature === "none") return `${text}.`;
  return `${text}.${sign("sha256", Buffer.from(text), signature ? newKey() : key).toString("base64url")}`;
}

provider.use(async (ctx, proceed) => {
  if (ctx.path === "/next") return void (ctx.body = next = await json(ctx.req));
  if (ctx.path.startsWith("/interaction/")) {
    const { params } = await provider.interactionDetails(ctx.req, ctx.res);
    const accountId = next.claims.sub;
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
  }
  await proceed();
  if (ctx.path === "/token" && ctx.body.id_token && next.spoil) {
    ctx.body.id_token = next.spoil.omit ? undefined : spoiled(ctx.body.id_token, next.spoil);
  }
});
server.on("request", provider.callback());
console.log(`issuer ${provider.issuer}`);
