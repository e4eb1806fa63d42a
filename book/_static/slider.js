// Draws the frames that ensembleuq.plots.slider stored, under a native range input.
// The still image stays in the page for printing, and for a browser without scripts.

const PANEL_HEIGHT = 255; // pixels; two panels and the slider fit a phone's screen

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function drawPanel(plot, panel, traces) {
  const style = { gridcolor: "#e6e6e6", zeroline: false, showline: true, automargin: true };
  const layout = {
    height: PANEL_HEIGHT,
    margin: { l: 50, r: 10, t: 10, b: 45 },
    font: { size: 12, color: "black" },
    xaxis: { ...style, ...structuredClone(panel.xaxis) },
    yaxis: { ...style, ...structuredClone(panel.yaxis) },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  for (const axis of [layout.xaxis, layout.yaxis]) {
    if (axis.type === "log") Object.assign(axis, { dtick: "D2", minorloglabels: "complete" });
  }
  const data = panel.traces.map((index) => structuredClone(traces[index]));
  // A static plot leaves touch gestures to the page, which can then scroll.
  return Plotly.react(plot, data, layout, { staticPlot: true, responsive: true });
}

function createSliderFigure(script) {
  const { label, initial, traces, frames } = JSON.parse(script.textContent);
  const still = script.closest(".cell").querySelector("img");
  const input = createElement("input", { type: "range", max: frames.length - 1 });
  input.value = initial;
  const summary = createElement("output");
  const panels = frames[initial].panels.map(() => ({
    title: createElement("p", { className: "panel-title" }),
    plot: createElement("div"),
  }));
  const plots = panels.flatMap(({ title, plot }) => [title, plot]);
  const figure = createElement(
    "div",
    { className: "slider-figure" },
    createElement("div", { role: "img", ariaLabel: still.alt }, ...plots),
    createElement("label", {}, label, input),
    summary,
  );
  const stillBox = still.closest("button") ?? still;
  stillBox.classList.add("slider-still");
  stillBox.before(figure);

  function showFrame() {
    const frame = frames[input.value];
    summary.textContent = input.ariaValueText = frame.summary;
    frame.panels.forEach((panel, index) => {
      panels[index].title.textContent = panel.title;
      drawPanel(panels[index].plot, panel, traces);
    });
  }
  input.addEventListener("input", showFrame);
  showFrame();
}

window.addEventListener("load", () => {
  document.querySelectorAll("script.slider-frames").forEach(createSliderFigure);
});
