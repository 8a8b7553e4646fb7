// Draws each `.chart-plot` from the figure beside it, in the page's colours. Plotly loads only where there is one.
(() => {
  const plotlyAddress = document.currentScript.dataset.plotly;
  let plotly;

  function loadPlotly() {
    return (plotly ??= new Promise((onload, onerror) =>
      document.head.append(Object.assign(document.createElement("script"), { src: plotlyAddress, onload, onerror })),
    ));
  }

  function withColours(value, styles) {
    const variable = typeof value === "string" && /^var\((--[\w-]+)\)$/.exec(value);
    if (variable) return styles.getPropertyValue(variable[1]).trim() || value;
    if (Array.isArray(value)) return value.map((inner) => withColours(inner, styles));
    if (!value || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withColours(inner, styles)]));
  }

  function theme(styles) {
    const axis = {
      automargin: true,
      fixedrange: true,
      gridcolor: "var(--border)",
      linecolor: "var(--border)",
      zerolinecolor: "var(--border-strong)",
      title: { standoff: 8 },
    };
    return {
      font: { family: styles.fontFamily, size: 12, color: "var(--muted)" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `var(--series-${n})`),
      margin: { l: 8, r: 8, t: 24, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
      hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--border-strong)", font: { color: "var(--text)" } },
      xaxis: { ...axis, showgrid: false },
      yaxis: axis,
    };
  }

  function followLink({ points }) {
    const addresses = points.map(({ data, pointNumber }) =>
      [pointNumber].flat().reduce((links, index) => links?.[index], data.links),
    );
    const address = addresses.find(Boolean);
    if (address) location.href = address;
  }

  async function draw(plot) {
    await loadPlotly();
    const styles = getComputedStyle(document.body);
    const { data, layout } = JSON.parse(plot.parentElement.querySelector("script").textContent);
    const figure = withColours({ data, layout: { ...layout, template: { layout: theme(styles) } } }, styles);
    await Plotly.newPlot(plot, figure.data, figure.layout, { displayModeBar: false, responsive: true });
    plot.on("plotly_click", followLink);
    plot.classList.toggle("leads-on", data.some((trace) => trace.links));
  }

  const drawAll = (selector) => document.querySelectorAll(selector).forEach(draw);
  const drawNew = () => drawAll(".chart-plot:not(.js-plotly-plot)");
  document.addEventListener("DOMContentLoaded", drawNew);
  document.addEventListener("htmx:afterSettle", drawNew);
  for (const medium of ["(prefers-color-scheme: dark)", "print"]) {
    matchMedia(medium).addEventListener("change", () => drawAll(".chart-plot"));
  }
})();
