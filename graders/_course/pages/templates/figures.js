(async () => {
  const packed = atob(document.getElementById("plotly").textContent);
  const bytes = new Blob([Uint8Array.from(packed, (char) => char.charCodeAt(0))]);
  const script = document.createElement("script");
  script.textContent = await new Response(
    bytes.stream().pipeThrough(new DecompressionStream("gzip")),
  ).text();
  document.head.append(script);

  for (const holder of document.querySelectorAll("figure > script")) {
    const figure = holder.parentElement;
    try {
      const { data, layout, frames } = JSON.parse(holder.textContent);
      // WebGL traces need eval, which the page forbids.
      for (const trace of data) if (trace.type === "scattergl") trace.type = "scatter";
      const config = { responsive: true, displaylogo: false };
      const plot = figure.appendChild(document.createElement("div"));
      await Plotly.newPlot(plot, { data, layout, frames, config });
    } catch {
      figure.textContent = "A figure saved in your notebook could not be drawn.";
    }
  }
})();
