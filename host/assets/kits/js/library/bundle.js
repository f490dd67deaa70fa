// The bundler's settings. It would otherwise warn of every bigint.
export default { transform: { target: "es2022" } };
