// An OPC UA server that shares no code with ours. It takes one JSON command a line, and answers each with one.
const path = require("path");
const ua = require("node-opcua");

const folder = process.argv[2];
let logins = 0;
const say = (answer) => console.log(`>${JSON.stringify(answer ?? null)}`);

async function main() {
  const clients = new ua.OPCUACertificateManager({ rootFolder: path.join(folder, "pki") });
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: 0,
    serverCertificateManager: clients,
    userCertificateManager: new ua.OPCUACertificateManager({ rootFolder: path.join(folder, "users") }),
    userManager: { isValidUser: (user, password) => ++logins && user === "gateway" && password === "氨水-25%" },
    serverCapabilities: { maxSessions: 100, operationLimits: { maxNodesPerRead: 20, maxNodesPerBrowse: 10 } },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const own = space.registerNamespace("urn:fluesense:simulator");
  const unit = own.addObject({ organizedBy: space.rootFolder.objects, browseName: "Unit1" });
  const node = (name) => own.findNode(`s=${name}`);
  const variant = (kind, value) =>
    new ua.Variant({ dataType: kind, arrayType: Array.isArray(value) ? "Array" : "Scalar", value });

  const commands = {
    add(values, kind, writable) {
      const access = writable ? "CurrentRead | CurrentWrite" : "CurrentRead";
      for (const [name, value] of Object.entries(values)) {
        own.addVariable({
          componentOf: unit,
          nodeId: `s=${name}`,
          browseName: name,
          dataType: kind,
          valueRank: Array.isArray(value) ? 1 : -1,
          accessLevel: access,
          userAccessLevel: access,
        }).setValueFromSource(variant(kind, value));
      }
    },
    declare(name, length) {
      const access = "CurrentRead | CurrentWrite";
      const shape = { dataType: "UInt16", valueRank: 1, arrayDimensions: [length] };
      own.addVariable({ componentOf: unit, nodeId: `s=${name}`, browseName: name, ...shape, accessLevel: access, userAccessLevel: access });
    },
    put(values, status) {
      for (const [name, value] of Object.entries(values)) {
        node(name).setValueFromSource(variant(node(name).dataType.value, value), ua.StatusCodes[status]);
      }
    },
    get(name) {
      const value = node(name).readValue().value.value;
      return ArrayBuffer.isView(value) ? Array.from(value) : value;
    },
    allow(name, writable) {
      node(name).accessLevel = node(name).userAccessLevel = writable ? 3 : 1;
    },
    trust: (hex) => clients.trustCertificate(Buffer.from(hex, "hex")),
    logins: () => logins,
    sessions: () => server.currentSessionCount,
  };
  await server.start();
  say(server.endpoints[0].port);
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const [command, ...values] = JSON.parse(line);
    say(await commands[command](...values));
  }
  process.exit();
}

main();
