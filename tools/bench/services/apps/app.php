<?php
// SPDX-License-Identifier: MIT
// app.py, in PHP, where nothing outlives a request: there is no cache.
$rows = [];
for ($i = 0; $i < $_GET["rows"]; $i++)
	$rows[] = ["id" => $i, "name" => "user-$i",
		   "tags" => ["t" . $i % 7, "t" . $i % 11],
		   "text" => str_repeat("x", 100 + $i * 37 % 900)];
header("Content-Type: application/json");
echo json_encode($rows);
