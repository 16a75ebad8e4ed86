// SPDX-License-Identifier: MIT
// app.py, in JavaScript. The argument is the port.
const cache = [];

require("http").createServer((request, reply) => {
	const rows = Array.from({ length: request.url.slice(1) }, (_, i) => ({
		id: i, name: `user-${i}`, tags: [`t${i % 7}`, `t${i % 11}`],
		text: "x".repeat(100 + i * 37 % 900),
	}));

	cache.push(...rows.filter(row => row.id % 500 == 0));
	reply.setHeader("Content-Type", "application/json");
	reply.end(Buffer.from(JSON.stringify(rows)));
}).listen(process.argv[2], "127.0.0.1");
