// Draws the charts and the table of tensors, from the JSON inside their elements. Users' text goes in only as text.
'use strict';

/** @typedef {{x: number, y: number|string, name?: string}} Point A string stands for NaN or Inf. */
/** @typedef {{label: string, style: string, colour: string, points: Point[]}} Series */
/** @typedef {{axis: 'x'|'y', at: number, label: string}} Rule One with no label only widens its axis. */
/** @typedef {{x: string, y: string, logarithmic: string, series: Series[], rules: Rule[], floor: number}} Figure Lower points, if `floor` is not 0, are drawn there. */
/** @typedef {string|number|boolean|null} Cell */
/** @typedef {{columns: string[], rows: Cell[][]}} Table Each row starts with whether it meets the requirement. */

const ROWS_AT_ONCE = 100;
const MOST_TICKS = {x: 12, y: 8};

/** @param {string} name */
function colourOf(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {Cell} value */
function format(value) {
  if (typeof value !== 'number') return String(value ?? '');
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= (Number.isInteger(Math.log10(size)) ? 1e5 : 1e7))) return value.toExponential(2).replace(/\.?0+e/, 'e');
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(value > 0.99 && value < 1 ? 6 : 3)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/**
 * A Chart.js plugin that draws dashed lines.
 * @param {Rule[]} rules
 */
function rulesPlugin(rules) {
  /** @param {{ctx: CanvasRenderingContext2D, chartArea: DOMRect, scales: any}} chart */
  const afterDatasetsDraw = ({ctx, chartArea: {left, right, top, bottom}, scales}) => {
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colourOf('ink');
    ctx.textAlign = 'center';
    ctx.setLineDash([4, 4]);
    rules.filter(rule => rule.label).forEach(rule => {
      const at = scales[rule.axis].getPixelForValue(rule.at);
      const isUpright = rule.axis === 'x';
      ctx.beginPath();
      ctx.moveTo(isUpright ? at : left, isUpright ? top : at);
      ctx.lineTo(isUpright ? at : right, isUpright ? bottom : at);
      ctx.stroke();
      const half = ctx.measureText(rule.label).width / 2;
      ctx.fillText(rule.label, isUpright ? Math.min(Math.max(at, left + half), right - half) : right - half - 4, (isUpright ? top : at) - 10);
    });
    ctx.restore();
  };
  return {id: 'rules', afterDatasetsDraw};
}

/**
 * @param {Series} series
 * @param {number} number
 * @param {number} floor
 * @param {number} ceiling Where NaN and Inf are drawn.
 */
function datasetOf(series, number, floor, ceiling) {
  const colour = series.colour ? colourOf(series.colour) : `hsl(${(215 + number * 137) % 360}, 60%, 48%)`;
  const isFinite = (/** @type {Point} */ point) => typeof point.y === 'number';
  return {
    type: series.style === 'bars' ? 'bar' : 'scatter',
    label: series.label,
    data: series.points.map(point => ({...point, y: isFinite(point) ? Math.max(Number(point.y), floor) : ceiling, shown: point.y})),
    borderColor: colour,
    backgroundColor: series.style === 'area' ? `${colour}40` : colour,
    borderWidth: series.style === 'line' || series.style === 'area' ? 1.5 : 0,
    showLine: series.style !== 'dots',
    fill: series.style === 'area',
    pointRadius: series.style !== 'dots' ? 0 : ['blamed', 'good'].includes(series.colour) ? 6 : 3,
    pointStyle: series.points.map(point => isFinite(point) ? 'circle' : 'triangle'),
    categoryPercentage: 1,
    clip: 8,
    order: -number,
  };
}

/**
 * @param {Element} holder
 * @param {Figure} figure
 */
function drawChart(holder, figure) {
  const heights = figure.series.flatMap(series => series.points.map(point => Number(point.y) || 0));
  const hasNonFinite = figure.series.some(series => series.points.some(point => typeof point.y === 'string'));
  const ceiling = 10 ** Math.ceil(Math.log10(heights.reduce((most, height) => Math.max(most, height), 1)) + 1);
  const scale = (/** @type {'x'|'y'} */ axis) => {
    const marks = figure.rules.filter(rule => rule.axis === axis).map(rule => rule.at);
    const isLogarithmic = figure.logarithmic.includes(axis);
    const margin = isLogarithmic ? 4 : 1;
    const isDecade = (/** @type {{value: number}} */ {value}) => Math.abs(Math.log10(value) - Math.round(Math.log10(value))) < 1e-9;
    const tickText = (/** @type {number} */ value) => axis === 'y' && hasNonFinite && value >= ceiling ? 'NaN, Inf' : format(value);
    return {
      type: isLogarithmic ? 'logarithmic' : 'linear',
      title: {display: true, text: figure[axis]},
      suggestedMin: marks.length ? Math.min(...marks) / margin : undefined,
      suggestedMax: marks.length ? Math.max(...marks) * margin : undefined,
      min: (axis === 'y' && figure.floor) || undefined,
      max: axis === 'y' && hasNonFinite ? ceiling : undefined,
      stacked: figure.series[0].style === 'bars',
      grid: {color: colourOf('rule'), offset: false},
      ticks: {callback: tickText, maxRotation: 0, precision: 0, autoSkip: !isLogarithmic},
      afterBuildTicks: (/** @type {{ticks: {value: number}[]}} */ built) => {
        if (!isLogarithmic || !built.ticks.some(isDecade)) return;
        // They are thinned from the top, which may stand for NaN and Inf.
        const decades = built.ticks.filter(isDecade);
        built.ticks = decades.filter((_, i) => (decades.length - 1 - i) % Math.ceil(decades.length / MOST_TICKS[axis]) === 0);
      },
      // Charts above each other then line up.
      afterFit: (/** @type {{width: number}} */ fitted) => { if (axis === 'y') fitted.width = 88; },
    };
  };
  /** @param {{raw: Point & {shown: Cell}, dataset: {label: string}}} item */
  const label = ({raw, dataset}) => `${raw.name ?? `${dataset.label} at ${format(raw.x)}`}: ${format(raw.shown)}`;
  const Chart = /** @type {any} */ (window).Chart;
  Chart.defaults.color = colourOf('faint');
  new Chart(append(holder, 'canvas'), {
    data: {datasets: figure.series.filter(series => series.points.length).map((series, i) => datasetOf(series, i, figure.floor, ceiling))},
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: {padding: {top: 22}},
      interaction: {mode: 'nearest', intersect: false},
      scales: {x: scale('x'), y: scale('y')},
      plugins: {legend: {position: 'bottom', reverse: true, labels: {boxWidth: 12}}, tooltip: {callbacks: {label, title: () => ''}}},
    },
    plugins: [rulesPlugin(figure.rules)],
  });
}

/**
 * Puts NaN and Inf above every number, and empty cells below.
 * @param {Cell} cell
 */
function sortKey(cell) {
  return cell === null ? -Infinity : cell === 'nan' || cell === 'inf' ? Infinity : cell;
}

/**
 * @param {Element} holder
 * @param {Table} table
 */
function drawTable(holder, {columns, rows}) {
  const controls = append(holder, 'div', {className: 'controls'});
  const search = append(controls, 'input', {type: 'search', placeholder: 'Search names and operators'});
  const label = append(controls, 'label');
  const onlyMissing = append(label, 'input', {type: 'checkbox'});
  label.append(' only those that miss the requirement');
  const element = append(append(holder, 'div', {className: 'scroll'}), 'table');
  const headings = append(append(element, 'thead'), 'tr');
  const body = append(element, 'tbody');
  const footing = append(holder, 'div', {className: 'controls'});
  const count = append(footing, 'span', {className: 'faint'});
  const more = append(footing, 'button', {textContent: 'Show more'});
  const used = columns.map((_, i) => i + 1).filter(column => rows.some(row => format(row[column])));

  const show = (/** @type {number} */ limit) => {
    const wanted = search.value.toLowerCase();
    const matches = rows.filter(row => !(onlyMissing.checked && row[0]) && `${row[2]} ${row[3]}`.toLowerCase().includes(wanted));
    body.replaceChildren();
    for (const row of matches.slice(0, limit)) {
      const line = append(body, 'tr', {className: row[0] ? '' : 'bad'});
      for (const column of used) append(line, 'td', {textContent: format(row[column])});
    }
    count.textContent = `${body.rows.length.toLocaleString('en')} of ${matches.length.toLocaleString('en')} shown`;
    more.hidden = body.rows.length === matches.length;
  };
  for (const column of used) {
    const heading = append(headings, 'th', {textContent: columns[column - 1], className: 'sortable'});
    heading.onclick = () => {
      const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;
      for (const other of Array.from(headings.children)) other.removeAttribute('aria-sort');
      heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
      rows.sort((a, b) => sign * (Number(sortKey(a[column]) > sortKey(b[column])) - Number(sortKey(a[column]) < sortKey(b[column]))));
      show(ROWS_AT_ONCE);
    };
  }
  search.oninput = onlyMissing.onchange = () => show(ROWS_AT_ONCE);
  more.onclick = () => show(2 * body.rows.length);
  show(ROWS_AT_ONCE);
}

document.querySelectorAll('.chart, .tensors').forEach(holder => {
  const data = JSON.parse(holder.textContent ?? '');
  (holder.className === 'chart' ? drawChart : drawTable)(holder, data);
});
