// The map of each space: a tile for each shard, on a canvas, since there may be many thousands.

import { byID, el, show } from './dom.js';
import * as format from './format.js';

// The filter finds the spaces past this many.
const maxSpaces = 24;
// A shard is drawn as if it had at least this share of the mean size, so that an empty one shows.
const minShare = 0.15;
// The brightest tile has at least this many calls a second, so that a trickle does not look hot.
const minPeakLoad = 100;
const noLeader = '#ff4545';
const unknownLeader = '#8d9aad';

// maps has the SpaceMap of each space that is shown, by name.
let maps = new Map();

export function showSpaces(cluster, filter, chosenID) {
  const all = [...Map.groupBy(cluster.shards, (shard) => shard.space)];
  const found = all.filter(([name, shards]) => name.toLowerCase().includes(filter) || shards.some((shard) => `${shard.id}` === filter));
  const shown = found.slice(0, maxSpaces);
  maps = new Map(shown.map(([name]) => [name, maps.get(name) ?? new SpaceMap()]));
  const elements = [...maps.values()].map((map) => map.element);
  const parent = byID('spaces');
  if (elements.length !== parent.children.length || elements.some((element, i) => element !== parent.children[i])) {
    parent.replaceChildren(...elements);
    byID('tip').hidden = true;
  }
  const peak = Math.max(minPeakLoad, format.most(cluster.shards, format.load));
  for (const [name, shards] of shown) maps.get(name).show(cluster, shards, peak, chosenID);

  show(byID('legend'), !cluster.local && `Area is size, colour is the leader, and full brightness is ${format.rate(peak)} calls a second.`);
  show(byID('spaces-note'),
    !all.length && 'There are no spaces yet: “shardctl space create NAME” makes one.',
    all.length > 0 && !found.length && 'No space has that name, or a shard of that ID.',
    found.length > shown.length && `${format.number(found.length - shown.length)} more are not shown: type a name to find one.`);
}

class SpaceMap {
  heading = el('div.heading');
  canvas = el('canvas');
  element = el('div.space', this.heading, this.canvas);
  tiles = [];

  constructor() {
    this.canvas.setAttribute('role', 'img');
    this.canvas.addEventListener('pointermove', (event) => showTip(this.cluster, this.shardAt(event), event));
    this.canvas.addEventListener('pointerleave', () => showTip());
    this.canvas.addEventListener('click', (event) => {
      const shard = this.shardAt(event);
      if (shard) location.hash = `shard=${shard.id}`;
    });
  }

  shardAt({ offsetX: x, offsetY: y }) {
    return this.tiles.find((tile) => x >= tile.x && x < tile.x + tile.w && y >= tile.y && y < tile.y + tile.h)?.shard;
  }

  show(cluster, shards, peak, chosenID) {
    this.cluster = cluster;
    const facts = [format.count(shards.length, 'shard')];
    if (!cluster.local) facts.push(format.size(format.sum(shards, (shard) => shard.bytes)), `${format.rate(format.sum(shards, format.load))} calls/s`);
    const leaderless = cluster.local ? 0 : shards.filter((shard) => !shard.leader).length;
    show(this.heading, el('h3', shards[0].space),
      leaderless > 0 && el('span.bad', `${format.number(leaderless)} with no leader`), el('span.faint', facts.join(' · ')));
    this.canvas.setAttribute('aria-label', `Map of ${shards[0].space}: ${facts.join(', ')}`);

    const h = Math.round(Math.min(560, 24 + 26 * Math.sqrt(shards.length), 240 + shards.length / 25));
    this.canvas.style.height = `${h}px`;
    const w = this.canvas.clientWidth;
    Object.assign(this.canvas, { width: w * devicePixelRatio, height: h * devicePixelRatio });
    const pen = this.canvas.getContext('2d');
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.tiles = layOut(shards, w, h);
    for (const tile of this.tiles) paint(pen, tile, cluster, peak);
    const chosen = this.tiles.find((tile) => tile.shard.id === chosenID);
    if (chosen) {
      Object.assign(pen, { globalAlpha: 1, strokeStyle: '#fff', lineWidth: 2 });
      pen.stroke(outline(chosen));
    }
  }
}

// layOut halves the shards by size again and again, across the longer side. That keeps neighbours
// in key order together, and a tile in place while sizes drift.
function layOut(shards, width, height) {
  const floor = Math.max(1, minShare * format.sum(shards, (shard) => shard.bytes) / shards.length);
  const before = [0];
  for (const shard of shards) before.push(before.at(-1) + Math.max(shard.bytes, floor));
  const tiles = [];
  const cut = (from, to, x, y, w, h) => {
    if (to - from === 1) {
      tiles.push({ shard: shards[from], x, y, w, h });
      return;
    }
    let middle = from + 1;
    while (middle < to - 1 && before[middle] + before[middle + 1] < before[from] + before[to]) middle++;
    const share = (before[middle] - before[from]) / (before[to] - before[from]);
    if (w >= h) {
      const left = Math.round(w * share);
      cut(from, middle, x, y, left, h);
      cut(middle, to, x + left, y, w - left, h);
    } else {
      const top = Math.round(h * share);
      cut(from, middle, x, y, w, top);
      cut(middle, to, x, y + top, w, h - top);
    }
  };
  cut(0, shards.length, 0, 0, width, height);
  return tiles;
}

function outline({ x, y, w, h }) {
  const path = new Path2D();
  path.roundRect(x + 1, y + 1, w - 2, h - 2, 4);
  return path;
}

function paint(pen, tile, cluster, peak) {
  const { shard, x, y, w, h } = tile;
  const lost = !shard.leader && !cluster.local;
  const heat = lost ? 1 : Math.sqrt(format.load(shard) / peak);
  pen.fillStyle = lost ? noLeader : cluster.colours.get(shard.leader) ?? unknownLeader;
  pen.globalAlpha = 0.26 + 0.74 * heat;
  if (Math.min(w, h) < 16) {
    pen.fillRect(x, y, w > 3 ? w - 1 : w, h > 3 ? h - 1 : h);
    return;
  }
  pen.fill(outline(tile));

  Object.assign(pen, { globalAlpha: 1, fillStyle: heat > 0.55 ? '#0d1117' : '#e3e9f2' });
  const lines = [`${shard.id}  ${lost ? 'no leader' : shard.leader}`];
  if (!cluster.local) lines.push(format.size(shard.bytes));
  if (format.load(shard) >= 1) lines.push(`${format.rate(format.load(shard))}/s`);
  for (const [i, line] of lines.slice(0, Math.max(0, Math.floor((h - 10) / 15))).entries()) {
    pen.font = `${i ? 400 : 600} 11px system-ui, sans-serif`;
    const fitting = [line, i ? '' : `${shard.id}`].find((text) => pen.measureText(text).width <= w - 12);
    if (fitting) pen.fillText(fitting, x + 7, y + 18 + 15 * i);
  }
}

function showTip(cluster, shard, event) {
  const tip = byID('tip');
  tip.hidden = !shard;
  if (!shard) return;
  show(tip,
    el('div.heading', el('h3', `Shard ${shard.id}`), el('span', format.leader(shard, cluster))),
    el('p', format.span(shard)),
    !cluster.local && el('p.faint',
      `${format.size(shard.bytes)} · ${format.rate(shard.reads_per_second)} reads/s · ${format.rate(shard.writes_per_second)} writes/s`));
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}
