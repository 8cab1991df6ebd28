/** An offline tailnet of real daemons, each machine in a network namespace of its own. */
import "./isolated.ts";
import assert from "node:assert/strict";
import { account } from "../../support/processes.ts";
import { eventually } from "../../support/scratch.ts";
import { toolPath } from "./tools.ts";

export const BRIDGE = "10.99.0.1";
export const LOGIN_SERVER = `http://${BRIDGE}:9911`;
export const DOMAIN = "test.ts.net";

const QUIET = {
  TS_NO_LOGS_NO_SUPPORT: "true",
  TS_DISABLE_PORTMAPPER: "1",
  TS_PANIC_IF_HIT_MAIN_CONTROL: "1",
  TS_CERT_SHARE_MODE: "ro",
  TS_PORTLIST: "false",
};

async function sh(user, script) {
  const { code, stdout, stderr } = await user.spawn(["/bin/sh", "-ec", script]).done;
  assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
  return stdout;
}

export async function changeTailnet(change) {
  const response = await fetch("http://127.0.0.1:9912", {
    method: "POST",
    body: JSON.stringify(change),
  });
  assert.equal(response.status, 200, await response.text());
}

/** Lasts as long as the suite's namespaces do. */
export async function startTailnet() {
  const PATH = `${toolPath("tailscale")}:/usr/sbin:/usr/bin:/sbin:/bin`;
  const root = account({ PATH });
  // On these machines DNS never answers, which shows up any needless lookup as a stall.
  // tailscaled tidies DNS settings as it starts, so it gets an /etc of its own.
  await sh(
    root,
    `mkdir upper work /run/tailscale
    mount -t overlay overlay -o lowerdir=/etc,upperdir=$HOME/upper,workdir=$HOME/work /etc
    rm /etc/resolv.conf; echo nameserver 10.99.0.253 >/etc/resolv.conf
    ip link add br0 type bridge; ip addr add ${BRIDGE}/24 dev br0; ip link set br0 up`,
  );
  root.spawn(["env", "tailnet", BRIDGE]);
  await eventually(() => changeTailnet({ Login: {} }).then(() => true, () => false));

  let machines = 0;

  /** An account on a new machine that is on the bridge, but not on the tailnet. */
  async function bareMachine({ unprivileged = false } = {}) {
    const n = ++machines + 1;
    await sh(
      root,
      `ip netns add m${n}; mkdir run${n}
      ip link add v${n} type veth peer name eth0 netns m${n}; ip link set v${n} master br0 up
      ip -n m${n} addr add 10.99.0.${n}/24 dev eth0; ip -n m${n} link set eth0 up; ip -n m${n} link set lo up
      ip -n m${n} route add default via ${BRIDGE}`,
    );
    // The daemon's socket is at its usual path, so that tincan finds it as it would for real.
    const enter = `mount --bind ${root.home}/run${n} /run/tailscale; exec "$@"`;
    const asUser = unprivileged ? ["unshare", "--user", "--map-user=1000", "--map-group=1000"] : [];
    const user = account({ PATH, ...QUIET }, [
      "/usr/sbin/ip",
      "netns",
      "exec",
      `m${n}`,
      "sh",
      "-ec",
      enter,
      "sh",
      ...asUser,
    ]);
    delete user.env.TINCAN_TAILSCALE_SOCKET;
    user.lanIp = `10.99.0.${n}`;
    user.sh = (script) => sh(user, script);
    user.status = async () => JSON.parse(await user.sh("tailscale status --json"));
    return user;
  }

  /** Joins the machine to the tailnet as a new node, online and the owner's unless `patch` differs. */
  async function bringUp(user, hostname, { userspace = false, ...patch } = {}) {
    const dir = Deno.makeTempDirSync({ dir: user.home });
    const mode = userspace
      ? "--tun=userspace-networking --outbound-http-proxy-listen=127.0.0.1:1055"
      : "";
    user.daemon = user.spawn([
      "sh",
      "-c",
      `TS_LOGS_DIR=${dir} exec tailscaled --statedir=${dir} --port=0 ${mode} >${dir}/log 2>&1`,
    ]);
    await user.sh(
      `tailscale up --timeout=60s --login-server=${LOGIN_SERVER} --hostname=${hostname} --accept-dns=false --netfilter-mode=off`,
    );
    const { Self } = await user.status();
    Object.assign(user, { id: Self.ID, ip: Self.TailscaleIPs[0] });
    user.patch = (Patch) => changeTailnet({ ID: user.id, Patch });
    await user.patch({ Online: true, User: 1, Created: new Date().toISOString(), ...patch });
    return user;
  }

  return {
    bareMachine,
    bringUp,
    machine: async (hostname, options) => bringUp(await bareMachine(), hostname, options),
  };
}

/** Waits until `from` can exchange packets with `to`, and sees it as the control server now has it. */
export async function untilReachable(from, to, isCurrent = ({ Online }) => Online) {
  await eventually(async () =>
    Object.values((await from.status()).Peer ?? {}).some((peer) =>
      peer.ID === to.id && isCurrent(peer)
    )
  );
  await from.sh(`tailscale ping --tsmp --c 20 --timeout 2s ${to.ip}`);
}
