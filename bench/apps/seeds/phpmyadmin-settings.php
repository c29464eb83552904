<?php
$cfg['blowfish_secret'] = str_repeat('test', 8);
$cfg['Servers'][1] = ['host' => 'localhost', 'socket' => __DIR__ . '/db.sock'];
$cfg['TempDir'] = __DIR__ . '/tmp';
$cfg['VersionCheck'] = false;
$cfg['SendErrorReports'] = 'never';
