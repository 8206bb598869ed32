"use strict";
(() => {
  const map = document.getElementById("map");
  const [canvas, tip, select, search, reset, hint, legend] =
    ["canvas", "#tip", "select", "input", "button", "#hint", ".legend"].map(it => map.querySelector(it));
  const names = JSON.parse(map.dataset.names), texts = JSON.parse(map.dataset.texts);
  const numbers = JSON.parse(`[${map.dataset.cells}]`), links = [];
  for (let at = 0; at < numbers.length; at += 11) {
    const [row, column, count, percent] = numbers.slice(at, at + 4);
    const [status, path, from, to, rate, latency, remarks] = numbers.slice(at + 4, at + 11).map(it => texts[it]);
    links.push({ row, column, count, percent, status, path, from, to, rate, latency, remarks });
  }

  // From worst to best. Blue against orange, and darker when worse, suits any kind of colour vision.
  const SHADES = [
    ["failed", "#111111", it => it.status == "failed"],
    ["slow, under 50%", "#a84300", it => it.status == "slow" && it.percent >= 0 && it.percent < 50],
    ["slow", "#f09400", it => it.status == "slow"],
    ["untested", "#767676", it => it.status != "ok"],
    ["ok, under 90%", "#5aa9e0", it => it.percent >= 0 && it.percent < 90],
    ["ok, 90-96%", "#a3cff0", it => it.percent >= 0 && it.percent < 97],
    ["ok", "#d3e8f8", () => true],
  ];
  const MARKS = ["\u00d7", "", "", "?"], FAULTS = 3, ZOOMED = 32, MOST_RINGS = 40;
  for (const link of links) link.shade = SHADES.findIndex(shade => shade[2](link));
  for (const [label, colour] of [...SHADES].reverse()) {
    const key = legend.appendChild(document.createElement("span"));
    key.appendChild(document.createElement("i")).style.background = colour;
    key.append(label);
  }
  legend.append("Percentages are of the median healthy link on that kind of path.");

  const total = names.length, whole = { row: 0, column: 0, size: total };
  let view = whole, cells, cursor, margin, pitch, found = -1;

  // Each cell shows the worst of its links.
  function gather() {
    cells = new Map();
    for (const link of links) {
      if (select.selectedIndex > 0 && link.path != select.value) continue;
      const key = link.row * total + link.column, other = cells.get(key);
      const isWorse = !other || (link.shade - other.link.shade || link.percent - other.link.percent) < 0;
      cells.set(key, { link: isWorse ? link : other.link, count: link.count + (other ? other.count : 0) });
    }
  }

  // Names differ at their end, once any domain is gone.
  const labels = names.map(name => /^[\d.]+$/.test(name) ? name : name.split(".")[0])
    .map(name => name.length > 18 ? "\u2026" + name.slice(-17) : name);

  function draw() {
    const pen = canvas.getContext("2d"), font = "11px system-ui, sans-serif";
    pen.font = font;
    margin = Math.ceil(labels.reduce((most, it) => Math.max(most, pen.measureText(it).width), 40)) + 26;
    const room = Math.max(160, Math.min(map.clientWidth - margin - 10, 800)) / view.size;
    pitch = Math.min(48, room >= 2 ? Math.floor(room) : room);
    const side = Math.ceil(margin + pitch * view.size + 10);
    canvas.width = canvas.height = side * devicePixelRatio;
    canvas.style.width = canvas.style.height = side + "px";
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font, textBaseline: "middle", textAlign: "center" });

    const isShown = (at, first) => at >= first && at < first + view.size;
    const x = column => margin + (column - view.column) * pitch, y = row => margin + (row - view.row) * pitch;
    const shown = [...cells.values()].map(it => it.link)
      .filter(it => isShown(it.row, view.row) && isShown(it.column, view.column));
    const size = Math.max(1, pitch >= 6 ? pitch - 1 : pitch);
    pen.fillStyle = "#f6f7f8";
    pen.fillRect(margin, margin, pitch * (view.size - 1) + size, pitch * (view.size - 1) + size);
    // The worst are drawn last, so that none is lost where cells are smaller than a pixel.
    for (let shade = SHADES.length - 1; shade >= 0; shade--) {
      const alike = shown.filter(it => it.shade == shade);
      pen.fillStyle = SHADES[shade][1];
      for (const it of alike) pen.fillRect(x(it.column), y(it.row), size, size);
      pen.fillStyle = [0, 1, 3].includes(shade) ? "#fff" : "#111";
      for (const it of pitch >= 12 ? alike : []) {
        const hasFigure = it.percent >= 0 && pitch >= (shade < FAULTS ? 18 : 30);
        pen.fillText(MARKS[shade] || (hasFigure ? it.percent : ""), x(it.column) + size / 2, y(it.row) + size / 2 + 1);
      }
    }

    // A bad row or column shows by itself, but a lone cell of three pixels needs a ring.
    const faults = shown.filter(it => it.shade < FAULTS);
    const tally = end => faults.reduce((all, it) => all.set(it[end], (all.get(it[end]) || 0) + 1), new Map());
    const inRow = tally("row"), inColumn = tally("column"), line = Math.max(4, Math.min(view.size / 8, shown.length / view.size));
    const lone = faults.filter(it => inRow.get(it.row) < line && inColumn.get(it.column) < line);
    pen.strokeStyle = "#111";
    const ringed = pitch < 10 ? lone.sort((a, b) => a.shade - b.shade).slice(0, MOST_RINGS) : [];
    for (const it of ringed) {
      pen.beginPath();
      pen.arc(x(it.column) + size / 2, y(it.row) + size / 2, 8, 0, 2 * Math.PI);
      pen.stroke();
    }
    pen.strokeStyle = "#0b5cad";
    if (isShown(found, view.row)) pen.strokeRect(margin - 0.5, y(found) - 0.5, pitch * view.size, size + 1);
    if (isShown(found, view.column)) pen.strokeRect(x(found) - 0.5, margin - 0.5, size + 1, pitch * view.size);

    // Where there is no room for every name, those of bad rows and columns come first.
    function axis(title, end, bad, write) {
      const first = view[end], apart = 13 / pitch, step = 2 ** Math.max(0, Math.ceil(Math.log2(apart))), taken = [];
      const all = Array.from({ length: view.size }, (_, at) => first + at);
      const worst = [...all.filter(at => bad.get(at) >= line), ...ringed.map(it => it[end])];
      for (const at of [found, ...worst, ...all.filter(it => it % step == 0)]) {
        if (!isShown(at, first) || taken.some(other => Math.abs(other - at) < apart)) continue;
        taken.push(at);
        const stands = at == found || worst.includes(at);
        Object.assign(pen, { font: (stands ? "bold " : "") + font, fillStyle: stands ? "#111" : "#555" });
        write(labels[at], margin + (at - first + 0.5) * pitch, margin - 5, true);
      }
      Object.assign(pen, { font: "italic " + font, fillStyle: "#555" });
      write(title, margin - 12, margin - 20);
    }
    pen.textAlign = "right";
    axis("from", "row", inRow, (text, along, across) => pen.fillText(text, across, along));
    pen.rotate(-Math.PI / 2);
    pen.textAlign = "left";
    axis("to", "column", inColumn, (text, along, across) => pen.fillText(text, -across, along));
    reset.hidden = view == whole;
    hint.textContent = "Point at a cell for its figures." + (total > ZOOMED && view == whole ? " Click to zoom in." : "");
  }

  function point(at) {
    cursor = at;
    const cell = at && cells.get(at.row * total + at.column);
    tip.hidden = !at;
    if (!at) return;
    const it = cell && cell.link;
    const lines = !it ? [`${names[at.row]} \u2192 ${names[at.column]}`, "not in this test"] : [
      `${it.from} \u2192 ${it.to}: ${it.status}`,
      it.rate + (it.percent >= 0 ? `, ${it.percent}% of the median` : ""),
      it.latency && `latency ${it.latency}`,
      it.path + (cell.count > 1 ? `, the worst of ${cell.count} links` : ""),
      it.remarks,
    ];
    tip.textContent = lines.filter(Boolean).join("\n");
    const left = canvas.offsetLeft + margin + (at.column - view.column + 1) * pitch + 10;
    tip.style.left = "0";
    tip.style.left = Math.max(0, Math.min(left, map.clientWidth - tip.offsetWidth)) + "px";
    tip.style.top = canvas.offsetTop + margin + (at.row - view.row + 1) * pitch + 10 + "px";
  }

  function under(event) {
    const box = canvas.getBoundingClientRect();
    const [column, row] = [event.clientX - box.left, event.clientY - box.top].map(it => Math.floor((it - margin) / pitch));
    const isInside = Math.min(row, column) >= 0 && Math.max(row, column) < view.size;
    return isInside ? { row: view.row + row, column: view.column + column } : undefined;
  }

  const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
  function zoom(at) {
    if (total <= ZOOMED) return point(at);
    const first = middle => clamp(middle - ZOOMED / 2, 0, total - ZOOMED);
    view = at && view == whole ? { row: first(at.row), column: first(at.column), size: ZOOMED } : whole;
    draw();
    point(at);
  }

  canvas.onmousemove = event => point(under(event));
  canvas.onmouseleave = canvas.onblur = () => point();
  canvas.onclick = event => zoom(under(event));
  canvas.onkeydown = event => {
    if (event.key == "Enter") return zoom(cursor);
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const step = (axis, by) => clamp((cursor || view)[axis] + by, view[axis], view[axis] + view.size - 1);
    point({ row: step("row", move[0]), column: step("column", move[1]) });
  };
  reset.onclick = () => zoom();
  select.onchange = () => { gather(); draw(); };
  search.oninput = () => {
    const part = search.value.trim().toLowerCase();
    found = part ? names.findIndex(name => name.toLowerCase().includes(part)) : -1;
    view = whole;
    draw();
    if (part && found < 0) hint.textContent = "No name matches.";
  };
  addEventListener("resize", draw);
  map.hidden = false;
  gather();
  draw();
})();
