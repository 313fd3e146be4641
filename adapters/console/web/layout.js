// Places the diagram's boxes in columns around the best-connected domain, and leads a line for each flow.
// It looks only at which flows there are, so nothing moves when rates change.

const leastHeight = 58;
const rowGap = 16;
const margin = 4;

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {domain: Domain, column: number, width: number, height: number, ends: End[]}} Box
 * @typedef {Point & {box: Box, other: Box, side: number}} End Its side is -1 for left, or 1.
 * @typedef {[Point, Point, Point, Point]} Curve
 * @typedef {{flow: Flow, curves: Curve[], from: End, to: End}} Line
 */

/**
 * Sources go to the left and targets to the right, as far as that keeps the sides even. What lies further
 * than `reach` columns from the middle folds back.
 * @param {Domain[]} domains
 * @param {Flow[]} flows
 * @param {number} reach
 * @param {boolean} oneSided
 */
function columnsOf(domains, flows, reach, oneSided) {
  /** @type {Map<Domain, Set<Domain>>} */
  const neighbours = new Map(domains.map((domain) => [domain, new Set()]));
  const outflow = new Map(domains.map((domain) => [domain, 0]));
  for (const {from, to} of flows) {
    neighbours.get(from)?.add(to);
    neighbours.get(to)?.add(from);
    outflow.set(from, Number(outflow.get(from)) + 1).set(to, Number(outflow.get(to)) - 1);
  }
  /** @type {(domain: Domain) => Domain[]} */
  const around = (domain) => [...neighbours.get(domain) ?? []].filter((other) => other !== domain);
  /** @type {(a: Domain, b: Domain) => number} */
  const sourcesFirst = (a, b) => Math.sign(Number(outflow.get(b))) - Math.sign(Number(outflow.get(a)));

  /** @type {Map<Domain, {side: number, depth: number}>} */
  const places = new Map();
  for (const hub of [...domains].sort((a, b) => around(b).length - around(a).length || sourcesFirst(a, b))) {
    if (places.has(hub)) continue;
    places.set(hub, {side: 1, depth: 0});
    const reached = around(hub).sort(sourcesFirst);
    const onLeft = oneSided ? 0 : Math.floor(reached.length / 2);
    reached.forEach((domain, index) => places.set(domain, {side: index < onLeft ? -1 : 1, depth: 1}));
    for (const domain of reached) {
      const {side, depth} = places.get(domain) ?? {side: 1, depth: 0};
      const further = around(domain).filter((other) => !places.has(other));
      for (const other of further) places.set(other, {side, depth: depth + 1});
      reached.push(...further);
    }
  }
  /** @type {Domain[][]} */
  const columns = Array.from({length: 2 * reach + 1}, () => []);
  for (const [domain, {side, depth}] of places) {
    columns[reach + side * (depth <= reach ? depth : reach - (depth - reach) % 2)].push(domain);
  }
  return columns.filter((column) => column.length > 0);
}

/**
 * @param {Box} box
 * @param {number} side
 */
const endsOn = (box, side) => box.ends.filter((end) => end.side === side);

/**
 * @param {Box[][]} columns
 * @returns {number} The height of it all.
 */
function stack(columns) {
  for (const box of columns.flat()) {
    const ends = Math.max(endsOn(box, -1).length, endsOn(box, 1).length);
    box.height = Math.max(leastHeight, Math.min(ends, 3) * 28 + Math.max(ends - 3, 0) * 14);
  }
  /** @type {(column: Box[]) => number} */
  const filled = (column) => column.reduce((sum, box) => sum + box.height, 0);
  const height = Math.max(...columns.map((column) =>
    filled(column) + column.length * (column.length > 4 ? 1 : 2) * rowGap));
  for (const column of columns) {
    const gap = (height - filled(column)) / column.length;
    let y = gap / 2;
    for (const box of column) {
      box.y = y;
      y += box.height + gap;
    }
  }
  return height;
}

/** @param {Box} box */
function spreadEnds(box) {
  for (const side of [-1, 1]) {
    const ends = endsOn(box, side).sort((a, b) => a.other.y + a.other.height / 2 - b.other.y - b.other.height / 2);
    ends.forEach((end, index) => {
      end.x = box.x + (side > 0 ? box.width : 0);
      end.y = box.y + box.height * (index + 0.5) / ends.length;
    });
  }
}

/**
 * A line that crosses a column goes through the nearest gap, and not behind a box.
 * @param {End} from
 * @param {End} to
 * @param {Box[][]} columns
 * @param {number} gutter
 * @returns {Curve[]}
 */
function curvesBetween(from, to, columns, gutter) {
  if (from.box.column === to.box.column) {
    const x = from.x + from.side * Math.min(gutter * 0.7, 70 + Math.abs(to.y - from.y) / 4);
    return [[from, {x, y: from.y}, {x, y: to.y}, to]];
  }
  /** @type {Point[]} */
  const stops = [from];
  for (let index = from.box.column + from.side; index !== to.box.column; index += from.side) {
    const wanted = (from.y + to.y) / 2;
    const clear = rowGap / 2;
    const blocking = columns[index].find((box) => wanted > box.y - clear && wanted < box.y + box.height + clear);
    let y = wanted;
    if (blocking) {
      y = wanted < blocking.y + blocking.height / 2 ? blocking.y - clear : blocking.y + blocking.height + clear;
    }
    const [{x, width}] = columns[index];
    stops.push(...(from.side > 0 ? [x, x + width] : [x + width, x]).map((edge) => ({x: edge, y})));
  }
  return [...stops.slice(1), to].map((end, index) => {
    const start = stops[index];
    const x = (start.x + end.x) / 2;
    return [start, {x, y: start.y}, {x, y: end.y}, end];
  });
}

/**
 * @param {Domain[]} domains At least one.
 * @param {Flow[]} flows
 * @param {number} width
 * @returns {{boxes: Box[], lines: Line[], height: number, gutter: number}}
 */
export function layOut(domains, flows, width) {
  const narrow = width < 760;
  const boxWidth = width < 480 ? Math.floor(width * 0.27) : 148;
  const grid = columnsOf(domains, flows, width < 1200 ? 1 : 2, narrow);
  const gutters = Math.max(grid.length - 1, 1);
  const gutter = Math.min(420, (width - 2 * margin - grid.length * boxWidth) / gutters);
  const left = (width - grid.length * boxWidth - (flows.length > 0 || grid.length > 1 ? gutters * gutter : 0)) / 2;
  /** @type {Box[][]} */
  const columns = grid.map((members, column) => members.map((domain) => (
    {domain, column, x: left + column * (boxWidth + gutter), y: 0, width: boxWidth, height: 0, ends: []})));
  const boxes = columns.flat();

  /** @type {(domain: Domain, otherDomain: Domain) => End} */
  const addEnd = (domain, otherDomain) => {
    const [box, other] = [domain, otherDomain].map((one) => boxes.filter((each) => each.domain === one)[0]);
    const inward = box.column > 0 && box.column === columns.length - 1 ? -1 : 1;
    const end = {box, other, side: Math.sign(other.column - box.column) || inward, x: 0, y: 0};
    box.ends.push(end);
    return end;
  };
  const ends = flows.map((flow) => ({flow, from: addEnd(flow.from, flow.to), to: addEnd(flow.to, flow.from)}));
  const height = stack(columns);
  boxes.forEach(spreadEnds);
  const lines = ends.map((line) => ({...line, curves: curvesBetween(line.from, line.to, columns, gutter)}));
  return {boxes, lines, height, gutter};
}

/**
 * @param {Curve[]} curves
 * @param {number} share From 0 to below 1.
 * @returns {Point}
 */
export function pointAlong(curves, share) {
  const curve = curves[Math.floor(share * curves.length)];
  const t = share * curves.length % 1;
  const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t ** 2 * (1 - t), t ** 3];
  return curve.reduce((sum, {x, y}, index) => ({x: sum.x + x * weights[index], y: sum.y + y * weights[index]}),
    {x: 0, y: 0});
}
