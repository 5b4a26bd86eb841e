// The fabric on a canvas. All trunks between two stacks of switches are one stroke, so the cost of
// a frame follows the number of stacks; only links that need attention are drawn one by one.

export const LOAD_STEPS = [0.01, 0.1, 0.4, 0.75];
const LABEL_SCALE = 0.55, READABLE_SCALE = 0.8, MOST_SCALE = 6;
const FONT_SIZE = 11, MOST_SINGLES = 2000, MOST_TAGS = 40;

// Turns the rows of api/map into objects. While the switches are those of the earlier fabric they
// keep their places, so that the map does not jump when a cable fails.
export function readFabric(rows, earlier) {
  const roll = JSON.stringify(rows.switches.map((_, i) => rows.nodes[i].slice(0, 2)));
  const layout = roll === earlier?.roll ? earlier.layout : rows;
  const nodes = rows.nodes.map(([name, guid, lid, served]) => ({name, guid, lid, served, links: []}));
  const switches = layout.switches.map(([label, x, y, width, height, hostsWidth, stack], i) =>
    Object.assign(nodes[i], {label, x, y, width, height, hostsWidth, stack, hosts: []}));
  const links = rows.links.map(([a, aPort, b, bPort, state, problems, load]) => ({
    a: nodes[a], aPort, b: nodes[b], bPort, state: rows.states[state], load: load / 1000,
    problem: problems ? rows.problems[31 - Math.clz32(problems & -problems)] : null}));
  for (const link of links) {
    link.a?.links.push(link);
    link.b?.links.push(link);
    link.isTrunk = Boolean(link.a?.hosts && link.b?.hosts);
    if (link.isTrunk)
      link.curve = layout.curves[[link.a.stack, link.b.stack].sort((p, q) => p - q).join(" ")];
    else
      (link.a?.hosts ?? link.b?.hosts)?.push(link);
  }
  switches.forEach(placeHosts);
  return {roll, layout, width: layout.width, height: layout.height, nodes, switches, links,
          tones: [...rows.problems, ...rows.states.slice(1), "active"],
          byGuid: new Map(nodes.map(node => [node.guid, node]))};
}

// A host is a dot beside its switch, and so is a link whose far end has gone.
function placeHosts(node) {
  if (!node.hosts.length)
    Object.assign(node, {width: node.width + node.hostsWidth, hostsWidth: 0});
  const width = node.hostsWidth - 2, height = node.height - 1, count = node.hosts.length;
  const rows = Math.max(1, Math.round(Math.sqrt(count * height / width)));
  const step = Math.min(height / rows, width / Math.ceil(count / rows), 8);
  node.hosts.forEach((link, i) => {
    link.dot = {x: node.x + node.width + 1 + step * (Math.floor(i / rows) + 0.5),
                y: node.y + (height - rows * step) / 2 + step * (i % rows + 0.5), size: step * 0.8};
    link.host = link.a === node ? link.b : link.a;
    if (link.host)
      link.host.dot ??= link.dot;
  });
}

function middle(node) {
  return node.hosts ? {x: node.x + (node.width + node.hostsWidth) / 2, y: node.y + node.height / 2}
                    : node.dot;
}

function addTo(map, key, item) {
  (map.get(key) ?? map.set(key, []).get(key)).push(item);
}

export class FabricMap {
  constructor(canvas, tip, onChoose) {
    Object.assign(this, {canvas, tip, onChoose, mode: "health", route: [], isFitted: true});
    this.view = {x: 0, y: 0, scale: 1};
    new ResizeObserver(() => this.isFitted ? this.fit() : this.redraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
    canvas.onwheel = event => {
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 100) / 300),
                event.offsetX, event.offsetY);
    };
    canvas.onpointerdown = event => {
      canvas.setPointerCapture(event.pointerId);
      this.dragged = 0;
    };
    canvas.onpointermove = event => event.buttons ? this.drag(event) : this.hover(event);
    canvas.onpointerleave = () => tip.hidden = true;
    canvas.onclick = event => this.dragged > 4 || onChoose(this.nodeAt(event));
  }

  show(fabric, mode) {
    Object.assign(this, {fabric, mode});
    if (fabric)
      this.sortByTone();
    this.isFitted ? this.fit() : this.redraw();
  }

  // node may be undefined; route is a list of links.
  mark(node, route) {
    Object.assign(this, {chosen: node, route});
    this.redraw();
  }

  toneOf(link) {
    if (this.mode === "load")
      return "load" + LOAD_STEPS.filter(step => link.load >= step).length;
    return link.problem ?? link.state;
  }

  // The worst tone comes last, so that it is drawn on top.
  sortByTone() {
    this.tones = this.mode === "load" ? [0, 1, 2, 3, 4].map(step => "load" + step)
                                      : [...new Set(this.fabric.tones)].reverse();
    const rank = new Map(this.tones.map((tone, i) => [tone, i])), bundles = new Map();
    const raise = (map, key, tone) =>
      rank.get(tone) <= rank.get(map.get(key)) || map.set(key, tone);
    Object.assign(this, {strokes: new Map(), singles: new Map(), dots: new Map(),
                         worst: new Map(), thickness: new Map()});
    const odd = this.mode === "load" ? [] : this.fabric.links.filter(l => this.toneOf(l) !== "active");
    this.alarms = odd.filter(link => link.problem && link.dot).slice(0, MOST_SINGLES);
    for (const link of this.fabric.links) {
      const tone = this.toneOf(link);
      const isSingle = !link.curve || (odd.length <= MOST_SINGLES && this.mode !== "load" && tone !== "active");
      if (link.dot)
        addTo(this.dots, tone, link.dot);
      else if (link.isTrunk)
        isSingle ? addTo(this.singles, tone, link) : raise(bundles, link.curve, tone);
      if (link.curve)
        this.thickness.set(link.curve, (this.thickness.get(link.curve) ?? 0) + 1);
      if (link.isTrunk && (link.problem || this.mode === "load"))
        [link.a, link.b].forEach(node => raise(this.worst, node, tone));
    }
    bundles.forEach((tone, curve) => addTo(this.strokes, tone, curve));
    this.wireAlpha = Math.max(0.16, Math.min(0.7, 5 / Math.sqrt(bundles.size + 1)));
  }

  fitScale() {
    const {clientWidth, clientHeight} = this.canvas, {width, height} = this.fabric;
    return Math.min(clientWidth / (width || 1), clientHeight / (height || 1), 1.6);
  }

  centre(x, y, scale) {
    this.view = {x: this.canvas.clientWidth / 2 - x * scale,
                 y: this.canvas.clientHeight / 2 - y * scale, scale};
    this.redraw();
  }

  fit() {
    this.isFitted = true;
    if (this.fabric)
      this.centre(this.fabric.width / 2, this.fabric.height / 2, this.fitScale());
    this.redraw();
  }

  // Comes close enough to read the labels, unless they can be read already.
  visit(node) {
    const place = middle(node);
    if (!place || (this.isFitted && this.view.scale >= READABLE_SCALE))
      return;
    this.isFitted = false;
    this.centre(place.x, place.y, Math.max(this.view.scale, 1.3));
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    if (!this.fabric)
      return;
    const old = this.view;
    const scale = Math.max(this.fitScale() / 2, Math.min(old.scale * factor, MOST_SCALE));
    this.view = {x: x - (x - old.x) * scale / old.scale, y: y - (y - old.y) * scale / old.scale, scale};
    this.isFitted = false;
    this.redraw();
  }

  drag(event) {
    this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    this.view.x += event.movementX;
    this.view.y += event.movementY;
    this.isFitted = false;
    this.tip.hidden = true;
    this.redraw();
  }

  nodeAt(event) {
    const x = (event.offsetX - this.view.x) / this.view.scale;
    const y = (event.offsetY - this.view.y) / this.view.scale;
    const node = this.fabric?.switches.find(s => x >= s.x && x < s.x + s.width + s.hostsWidth &&
                                                 y >= s.y && y < s.y + s.height);
    const isOn = ({dot}) => Math.max(Math.abs(dot.x - x), Math.abs(dot.y - y)) <= dot.size * 0.63;
    return node?.hosts.find(isOn)?.host ?? node;
  }

  hover(event) {
    const node = this.nodeAt(event), {style} = this.tip;
    this.tip.hidden = !node;
    this.tip.textContent = node?.name ?? "";
    style.left = Math.min(event.offsetX + 14, this.canvas.clientWidth - this.tip.offsetWidth) + "px";
    style.top = Math.max(event.offsetY - 28, 0) + "px";
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    const {canvas, view} = this, ratio = devicePixelRatio, style = getComputedStyle(canvas);
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    if (!this.fabric)
      return;
    this.pen = canvas.getContext("2d");
    this.colour = name => style.getPropertyValue("--" + name);
    this.pen.setTransform(view.scale * ratio, 0, 0, view.scale * ratio, view.x * ratio, view.y * ratio);
    this.drawBundles();
    this.drawSwitches();
    this.drawHosts();
    this.drawSingles();
    this.drawMarks();
    if (this.view.scale < READABLE_SCALE)
      this.drawTags();
    this.alarms.forEach(link => this.ring(link.problem, link.dot));
  }

  stroke(tone, pixels, alpha, items, trace) {
    Object.assign(this.pen, {strokeStyle: this.colour(tone), globalAlpha: alpha});
    for (const item of items) {
      this.pen.lineWidth = pixels / this.view.scale * Math.max(1, Math.sqrt(this.thickness.get(item) ?? 1) / 4);
      this.pen.beginPath();
      trace.call(this, item);
      this.pen.stroke();
    }
    this.pen.globalAlpha = 1;
  }

  strokeLinks(tone, items, trace) {
    const isCalm = tone === "active" || tone === "load0";
    this.pen.setLineDash(["down", "held"].includes(tone) ? [5 / this.view.scale] : []);
    this.stroke(isCalm ? "wire" : tone, isCalm || items.length > 100 ? 1 : 2,
                isCalm ? this.wireAlpha : Math.max(0.3, Math.min(1, 8 / Math.sqrt(items.length))),
                items, trace);
    this.pen.setLineDash([]);
  }

  traceCurve(curve) {
    this.pen.moveTo(curve[0], curve[1]);
    this.pen.bezierCurveTo(...curve.slice(2));
  }

  // From edge to edge, so as not to cross the two labels.
  traceTrunk({a, b}) {
    const [upper, lower] = a.y <= b.y ? [a, b] : [b, a], from = middle(upper), to = middle(lower);
    if (a.stack === b.stack) {
      const out = upper.x - Math.min(6 + (to.y - from.y) / 4, 40);
      this.traceCurve([upper.x, from.y, out, from.y, out, to.y, lower.x, to.y]);
    } else if (upper.y === lower.y) {
      const up = upper.y - Math.min(12 + Math.abs(to.x - from.x) / 16, 48);
      this.traceCurve([from.x, upper.y, from.x, up, to.x, up, to.x, lower.y]);
    } else {
      this.pen.moveTo(from.x, upper.y + upper.height - 1);
      this.pen.lineTo(to.x, lower.y);
    }
  }

  drawBundles() {
    for (const tone of this.tones)
      this.strokeLinks(tone, this.strokes.get(tone) ?? [], this.traceCurve);
  }

  drawSingles() {
    for (const tone of this.tones)
      this.strokeLinks(tone, this.singles.get(tone) ?? [], this.traceTrunk);
  }

  isInSight({x, y}) {
    const {view, canvas} = this, slack = 200 * view.scale;
    const left = x * view.scale + view.x, top = y * view.scale + view.y;
    return left > -slack && left < canvas.clientWidth && top > -slack && top < canvas.clientHeight + slack;
  }

  drawSwitches() {
    const {pen} = this, hasLabels = this.view.scale >= LABEL_SCALE;
    const [box, wire, ink, card, faint] = ["box", "wire", "ink", "card", "faint"].map(this.colour);
    Object.assign(pen, {font: `${FONT_SIZE}px monospace`, textAlign: "center", textBaseline: "middle"});
    for (const node of this.fabric.switches.filter(this.isInSight, this)) {
      const tone = this.worst.get(node), isLit = tone && tone !== "load0";
      pen.fillStyle = isLit ? this.colour(tone) : hasLabels ? box : wire;
      pen.globalAlpha = node.served ? 1 : 0.45;
      pen.fillRect(node.x, node.y, node.width, node.height - (hasLabels ? 1 : 3));
      pen.globalAlpha = 1;
      pen.fillStyle = isLit ? card : node.served ? ink : faint;
      if (hasLabels)
        pen.fillText(node.label, node.x + node.width / 2, node.y + node.height / 2, node.width - 2);
    }
  }

  drawHosts() {
    for (const tone of this.tones) {
      this.pen.fillStyle = this.colour(tone);
      for (const dot of this.dots.get(tone) ?? [])
        if (this.isInSight(dot))
          this.pen.fillRect(dot.x - dot.size / 2, dot.y - dot.size / 2, dot.size, dot.size);
    }
  }

  // Of a size that shows however far out the view is.
  ring(tone, dot) {
    const radius = Math.max(dot.size, 5 / this.view.scale);
    this.stroke(tone, 2, 1, [dot], ({x, y}) => this.pen.arc(x, y, radius, 0, 2 * Math.PI));
  }

  outline(node) {
    if (node.hosts)
      this.stroke("accent", 2, 1, [node], s => this.pen.rect(s.x, s.y, s.width, s.height - 1));
    else if (node.dot)
      this.ring("accent", node.dot);
  }

  drawMarks() {
    const isTrunk = link => link.isTrunk;
    if (this.chosen) {
      const calm = this.chosen.links.filter(link => link.isTrunk && !link.problem);
      this.stroke("accent", 1, 0.6, calm, this.traceTrunk);
      this.outline(this.chosen);
    }
    this.stroke("accent", 3, 1, this.route.filter(isTrunk), this.traceTrunk);
    this.route.flatMap(link => [link.a, link.b]).filter(Boolean).forEach(this.outline, this);
  }

  // From afar, names only the switches that matter, and as many of those as fit.
  drawTags() {
    const {pen, view} = this, ratio = devicePixelRatio, taken = [], height = FONT_SIZE + 5;
    const marked = [this.chosen, ...this.route.map(link => link.a), ...this.route.map(link => link.b)];
    const sick = this.mode === "load" ? [] : [...this.worst].slice(0, MOST_TAGS);
    const tags = new Map([...marked.filter(node => node?.hosts).map(node => [node, "accent"]), ...sick]);
    pen.save();
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    for (const [node, tone] of tags) {
      const width = pen.measureText(node.label).width + 8, centre = middle(node);
      const x = Math.max(0, Math.min(centre.x * view.scale + view.x - width / 2, this.canvas.clientWidth - width));
      const y = centre.y * view.scale + view.y - height / 2;
      if (!this.isInSight(node) ||
          taken.some(tag => x < tag.x + tag.width && tag.x < x + width && Math.abs(y - tag.y) < height))
        continue;
      taken.push({x, y, width});
      pen.fillStyle = this.colour(tone);
      pen.fillRect(x, y, width, height);
      pen.fillStyle = this.colour("card");
      pen.fillText(node.label, x + width / 2, y + height / 2 + 1);
    }
    pen.restore();
  }
}
