// This queue manager and its partners, with a wire for each direction that has a channel.

import { html, link, svg } from "./dom.js";
import { age, counted, number, rate, stateName, stateTone, sum } from "./format.js";

const [WIDTH, ROW, BOX_WIDTH, BOX_HEIGHT, MARGIN, OWN_WIDTH] = [1160, 98, 224, 78, 22, 170];
const MOST_PARTNERS = 16;
const SENDING = new Set(["SDR", "SVR", "CLUSSDR"]);
const RECEIVING = new Set(["RCVR", "RQSTR", "CLUSRCVR"]);
const GRAVITY = ["bad", "warn", "good", "idle"];

export function map(overview) {
  const all = partners(overview);
  if (all.length === 0) {
    return html("p.empty", "No partners yet. Link a site with ", html("code", "ferry pair"), ", or define a channel.");
  }
  const shown = all.slice(0, MOST_PARTNERS);
  const rows = Math.ceil(shown.length / 2);
  const height = rows * ROW + MARGIN;
  const placed = shown.map((partner, index) => {
    const side = index % 2 ? -1 : 1;
    const onSide = side > 0 ? rows : shown.length - rows;
    const offset = Math.floor(index / 2) - (onSide - 1) / 2;
    return { partner, side, y: offset * ROW, port: (offset * 64) / onSide, gap: Math.min(14, 16 / onSide) };
  });
  const drawing = svg(
    "svg.map",
    { viewBox: `${-WIDTH / 2} ${-height / 2} ${WIDTH} ${height}`, "aria-label": "Partners and links" },
    placed.map((place) => [wire(place, true), wire(place, false), partnerBox(place)]),
    svg(
      "g.own",
      svg("rect.box", { x: -OWN_WIDTH / 2, y: -44, width: OWN_WIDTH, height: 88, rx: 12 }),
      svg("text.name", { y: -3, "text-anchor": "middle" }, shorten(overview.name, 13)),
      svg("text.detail", { y: 18, "text-anchor": "middle" }, counted(overview.connections, "connection")),
    ),
  );
  const rest = all.length - shown.length;
  return [
    html(".scrolls", drawing),
    rest > 0 && html("p.empty", html("a", { href: link("channels") }, `${rest} more`)),
  ];
}

// Those in trouble come first. One that has never answered goes by its transmission queue.
function partners(overview) {
  const found = new Map();
  const named = (name) => {
    if (!found.has(name)) found.set(name, { name, roles: [], out: [], in: [], routes: [] });
    return found.get(name);
  };
  const members = new Map();
  for (const cluster of overview.clusters) {
    for (const member of cluster.members.filter((it) => !it.local)) {
      const partner = named(member.name || member.channel);
      partner.roles.push(
        `${cluster.name}${member.repository ? " repository" : ""}${member.suspended ? ", suspended" : ""}`,
      );
      members.set(member.channel, partner);
    }
  }
  const senders = new Map();
  for (const channel of overview.channels) {
    if (SENDING.has(channel.type)) {
      const partner = members.get(channel.name) ?? named(channel.partner || channel.transmission_queue || channel.name);
      partner.out.push(channel);
      senders.set(channel.name, partner);
    } else if (RECEIVING.has(channel.type) && channel.partner) {
      named(channel.partner).in.push(channel);
    }
  }
  for (const route of overview.routes.filter((it) => it.channel || it.backlog > 0)) {
    (senders.get(route.channel) ?? named(route.transmission_queue)).routes.push(route);
  }
  for (const partner of found.values()) {
    const isBlocked = partner.routes.some((route) => route.backlog > 0 && route.problem);
    const gravest = worst([...partner.out, ...partner.in]);
    partner.tone = isBlocked ? "bad" : gravest ? stateTone(gravest.state) : "idle";
  }
  const isWell = (partner) => Number(partner.tone !== "bad");
  return [...found.values()].sort((one, other) => isWell(one) - isWell(other) || one.name.localeCompare(other.name));
}

function worst(channels) {
  const rank = (channel) => GRAVITY.indexOf(stateTone(channel.state));
  return channels.toSorted((one, other) => rank(one) - rank(other))[0];
}

function wire({ partner, side, y, port, gap }, isOutward) {
  const channels = isOutward ? partner.out : partner.in;
  const gravest = worst(channels);
  if (!gravest) return null;
  const shift = partner.out.length && partner.in.length ? (isOutward ? -1 : 1) : 0;
  const [nearX, nearY] = [(side * OWN_WIDTH) / 2, port + shift * gap];
  const [farX, farY] = [side * (WIDTH / 2 - MARGIN - BOX_WIDTH), y + shift * 15];
  const [bendX, labelX] = [nearX + side * 60, farX - side * 78];
  const flatX = bendX + side * 60;
  const path = isOutward
    ? `M${nearX},${nearY} C${bendX},${nearY} ${bendX},${farY} ${flatX},${farY} H${farX - side * 8}`
    : `M${farX},${farY} H${flatX} C${bendX},${farY} ${bendX},${nearY} ${nearX},${nearY}`;
  const [tipX, heading] = isOutward ? [farX - side * 2, side] : [farX - side * 16, -side];
  const flow = sum(channels, (channel) => channel.rate);
  const isRunning = gravest.state === "RUNNING";
  const label = isRunning ? `${isOutward ? "out" : "in"} ${rate(flow)}` : stateName(gravest.state);
  return svg(
    `a.${stateTone(gravest.state)}`,
    { href: link("channels") },
    svg("title", channels.map((channel) => `${channel.name}: ${stateName(channel.state)}`).join("\n")),
    svg(`path.wire.${isRunning ? (flow > 0 ? "flowing" : "") : "broken"}`, { d: path }),
    svg("path.dot", { d: `M${tipX},${farY} l${-heading * 10},-5.5 v11 z` }),
    svg("rect.box", { x: labelX - 48, y: farY - 11, width: 96, height: 22, rx: 11 }),
    svg("text.state", { x: labelX, y: farY + 4, "text-anchor": "middle" }, label),
  );
}

function partnerBox({ partner, side, y }) {
  const x = side * (WIDTH / 2 - MARGIN - BOX_WIDTH / 2) - BOX_WIDTH / 2;
  const channels = [...partner.out, ...partner.in];
  const connected = channels.find((channel) => channel.link)?.link;
  const way = connected && `${connected.transport} · ${((connected.round_trip_us ?? 0) / 1000).toFixed(1)} ms`;
  const roles = partner.roles.map((role) => `Cluster ${role}`).join(", ");
  const backlog = sum(partner.routes, (route) => route.backlog);
  const oldest = Math.max(...partner.routes.map((route) => route.oldest_age_ms ?? 0));
  const deepest = partner.routes.toSorted((one, other) => other.backlog - one.backlog)[0];
  const waiting = backlog ? `${number(backlog)} waiting · ${age(oldest)}` : "No backlog";
  return svg(
    `a.partner.${partner.tone}`,
    {
      href: deepest ? link("queues", deepest.transmission_queue) : link("channels"),
      transform: `translate(${x} ${y - BOX_HEIGHT / 2})`,
    },
    svg("title", partner.name),
    svg("rect.box", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 10 }),
    svg("circle.dot", { cx: 19, cy: 20, r: 4.5 }),
    svg("text.name", { x: 31, y: 25 }, shorten(partner.name, 17)),
    svg("text.detail", { x: 14, y: 45 }, shorten(roles || way || channels[0]?.connection_name || "No channel", 31)),
    svg(partner.tone === "bad" && backlog ? "text.state" : "text", { x: 14, y: 64 }, waiting),
  );
}

const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
