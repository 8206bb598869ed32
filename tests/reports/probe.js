// Appended to a report by browser.rs. It uses the page as a reader would, and leaves what it saw in #seen.
function probe(use) {
  const canvas = document.querySelector("canvas"), find = selector => document.querySelector(selector);
  const mouse = (type, x, y) => {
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent(type, { clientX: box.left + x, clientY: box.top + y }));
    return find("#tip").hidden ? "" : find("#tip").textContent;
  };
  // Where the map has a solid patch of the colour that the legend gives for `label`.
  const patches = label => {
    const key = [...document.querySelectorAll("#map .legend span")].find(it => it.textContent == label);
    const [red, green, blue] = key.firstChild.style.background.match(/\d+/g).map(Number);
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const has = at => data[4 * at] == red && data[4 * at + 1] == green && data[4 * at + 2] == blue && data[4 * at + 3] == 255;
    const found = [];
    for (let at = 0; at < width * width; at++) {
      if ([0, 1, 2, width, width + 1, width + 2, 2 * width + 1].every(by => has(at + by))) found.push([at % width + 1, Math.floor(at / width) + 1]);
    }
    return found;
  };
  const seen = {
    used: use({ canvas, find, mouse, patches }),
    title: document.title,
    text: document.body.innerText,
    images: document.images.length,
    requests: performance.getEntriesByType("resource").length,
    sections: [...document.querySelectorAll("section")].map(it => it.id),
    overflows: document.documentElement.scrollWidth > innerWidth,
    elements: document.querySelectorAll("*").length,
  };
  document.body.appendChild(Object.assign(document.createElement("script"), { id: "seen", type: "application/json" }))
    .textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
}
