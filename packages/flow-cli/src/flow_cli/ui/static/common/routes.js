// Addresses within the page, such as #/run?id=r1&node=audit&item=3. Every view has one, so Back and reload work.

export function href(page, params = {}) {
  const query = String(
    new URLSearchParams(Object.entries(params).filter(([, value]) => (value ?? "") !== "")),
  );
  return `#/${page}${query && "?"}${query}`;
}

export function go(page, params) {
  location.hash = href(page, params);
}

export function currentRoute() {
  const [page, query] = location.hash.slice(2).split("?");
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export const integerOr = (fallback, text) => (/^\d{1,9}$/.test(text) ? Number(text) : fallback);
