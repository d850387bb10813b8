// The lowest contrast of each visible text with what lies behind it, as WCAG 2 defines it.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  // luminance paints colors over each other, each with its opacity, and measures the result.
  function luminance(layers) {
    for (const [color, opacity] of [["white", 1], ...layers]) {
      canvas.fillStyle = color;
      canvas.globalAlpha = opacity;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  const contrasts = {};
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { data, parentElement: element } = walker.currentNode;
    if (!data.trim() || !element.checkVisibility()) continue;
    const styles = [];
    for (let e = element; e; e = e.parentElement) styles.unshift(getComputedStyle(e));
    const behind = styles.map(style => [style.backgroundColor, 1]);
    const ink = [styles.at(-1)[element instanceof SVGElement ? "fill" : "color"], styles.reduce((all, style) => all * style.opacity, 1)];
    const [dark, light] = [luminance(behind), luminance([...behind, ink])].sort((a, b) => a - b);
    contrasts[data] = Math.min(contrasts[data] ?? Infinity, (light + 0.05) / (dark + 0.05));
  }
  return contrasts;
})()
