<?php
$wgSitename = 'Garden';
$wgServer = getenv( 'SITE_URL' );
$wgScriptPath = '';
$wgSecretKey = str_repeat( 'bench', 13 );
$wgDBtype = 'sqlite';
$wgDBname = 'app';
$wgSQLiteDataDir = __DIR__;
$wgCacheDirectory = __DIR__ . '/cache';
$wgLocalisationCacheConf['store'] = 'array';
// With one SQLite file for both, a page's requests lock each other out of the cache.
$wgObjectCaches[CACHE_DB] = [
	'class' => SqlBagOStuff::class,
	'server' => [ 'type' => 'sqlite', 'dbname' => 'wikicache', 'tablePrefix' => '',
		'dbDirectory' => __DIR__, 'trxMode' => 'IMMEDIATE', 'flags' => 0 ],
];
$wgJobRunRate = 0;
$wgEnableEmail = false;
$wgPingback = false;
// Every user has the same address, which blocking one of them would block.
$wgPutIPinRC = false;
$wgEnableUploads = true;
$wgUploadDirectory = __DIR__ . '/images';
$wgFileExtensions[] = 'txt';
$wgGroupPermissions['sysop']['deleterevision'] = true;
wfLoadSkin( 'Vector' );
foreach ( [ 'Nuke', 'ReplaceText', 'WikiEditor' ] as $extension ) {
	wfLoadExtension( $extension, "$IP/extensions-core/$extension/extension.json" );
}
