<?php
// SPDX-License-Identifier: GPL-2.0-only
// Puts to work the extensions that allocate with malloc.

$n = (int)$_GET['n'];
$text = str_repeat("r\u{e9}ponse $n ", 200 * $n + 1);

if (!$n)
	echo implode(' ', get_loaded_extensions()), "\n";
echo json_encode([
	'iconv' => md5(iconv('UTF-8', 'UTF-16BE', $text)),
	'fileinfo' => (new finfo(FILEINFO_MIME_TYPE))->buffer(gzencode($text)),
	'tokenizer' => count(token_get_all(file_get_contents(__FILE__))),
	'calendar' => jdtogregorian(2460000 + $n),
	'posix' => posix_getpwuid(0)['name'],
	'gettext' => textdomain("domain$n"),
	'sockets' => count(socket_addrinfo_lookup('127.0.0.1', '80')),
	'opcache' => opcache_is_script_cached(__FILE__),
]), "\n";
